"""What a tool is, how its arguments are validated, and how it runs."""

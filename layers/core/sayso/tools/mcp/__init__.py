"""MCP servers as tools. Only `session` imports the SDK, and only to talk to a server."""

"""The deployed functions: their handlers, entry points, logs and self-checks."""

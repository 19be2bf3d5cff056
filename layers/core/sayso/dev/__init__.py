"""A whole deployment in one process, for the command line and the dev server."""

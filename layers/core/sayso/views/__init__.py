"""Runs as the API and the audit trail show them, with secrets masked. Nothing here writes."""

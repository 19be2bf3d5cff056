"""Asking by mail."""

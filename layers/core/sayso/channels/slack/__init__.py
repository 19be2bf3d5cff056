"""Asking in Slack, and taking the decisions that come back."""

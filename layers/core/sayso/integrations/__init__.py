"""Sayso's approvals in other agents: an adapter for each framework, and an MCP server.

Each module imports its own framework, so import only the one that you use.
"""

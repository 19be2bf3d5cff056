"""The back end on one machine: SQLite and threads, under the same handlers as on AWS."""

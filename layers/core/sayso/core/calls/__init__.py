"""One tool call: who may decide it, when it may start, and how it ends."""

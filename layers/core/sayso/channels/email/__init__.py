"""ApprovalRequest by mail."""

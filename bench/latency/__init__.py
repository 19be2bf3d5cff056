"""How long people wait: the real handlers on the AWS back end, with a delay on every request."""

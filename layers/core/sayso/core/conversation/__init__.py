"""A model's turns, and the messages that it reads."""

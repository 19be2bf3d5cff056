"""Routes, requests and replies, as API Gateway delivers them."""

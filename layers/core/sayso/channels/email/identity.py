"""Whoever holds a link that was mailed to an address is taken to be its owner."""

from sayso.channels.provider import Provider, is_among

EMAIL = Provider("email", "by email", lambda s, voter: is_among(voter.subject, s.approver_emails))

"""Conversations as other programs write them.

In: `files` finds the messages. `openai_chat`, `responses` and `semantic_kernel` read each into an
`Entry`. `pairing` gives each call its result, `names` fits it to the agent, and `history` joins
these up.
Out: `export`.
"""

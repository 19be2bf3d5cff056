"""Conversations as other programs write them.

An import goes through these in order:

    files                finds the messages
    openai_chat, responses, semantic_kernel
                         read each message
    pairing              gives each call its result
    names, masks         fit a call to the agent's tools, and hide its secrets
    attachments          takes out images and PDFs
    history              joins all this up; start here

What they share:

    entries              a message of any format
    fields, bookkeeping  reading an object with nothing dropped unseen; what may be dropped

And the way out:

    export               writes a run's messages in any of the formats
"""

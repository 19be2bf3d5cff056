"""Talking to models, through the openai SDK.

    client                 one turn, from its request to its checked reply; start here
    endpoint, credentials  which server and model; the key for it
    connection, watchdog   bytes there and back; one deadline for them all
    chat, responses        writing and reading each API

The request:

    prompt                 what it says, whichever API carries it
    schemas, attachments   tools' schemas and files, as providers take them
    plain                  a simpler history, for a server that refused the usual one

The reply:

    replies, sizes         the checks that make it safe to store and act on
    streams, chat_stream, responses_stream
                           putting a streamed one together
    reader, thinking       passing its text on, without the model's thinking
    usage, loose           counting its tokens; reading JSON of any shape
    faults, second_try     naming an error; asking once more after a slip

In place of a model:

    script, scripted       what a script reads and says; a server that plays it
"""

"""The rules, as pure data and functions: no I/O, no clock and no randomness.

A *transition* is a function that reads a `State` and calls its `record` for each event that should
follow. The commit loop gives it a copy of the state, and stores what it recorded.

What a run is:

    events         everything that can happen to it, as it is stored
    state          its present, folded from those events
    checkpoint     what is remembered of the events that were archived
    values         the small immutable values that events are made of
    identity       who someone is
    lease          the right to do one piece of work until a deadline

What moves it:

    calls          one tool call, from its proposal to its result; start at `lifecycle`
    conversation   a model's turns, which are one source of calls
    inputs         what an app does: send, cancel, resume, delete
    timers         what time does: lapses, reminders, escalation, expiry
    timing         timeouts, and the pauses between tries
    restoration    going on from an earlier version
    notices        which step follows which

What may go in and out:

    limits         sizes and counts
    validation     errors that name a field and leave out its value
    providers      the names and ids that model providers accept
    masking        hiding secret arguments
    redactor       finding a secret in text, however it is escaped
    text           showing others' text with nothing hidden in it
"""

"""The rules, as pure data and functions: no I/O, no clock and no randomness.

`events` says what can happen to a run, and `state` folds events into its present. A *transition*
is a function that reads a `State` and calls its `record` for each event that should follow. The
commit loop gives it a copy of the state, and stores what it recorded.

    calls/         one tool call, from its proposal to its result; start at `lifecycle`
    conversation/  a model's turns, which are one source of calls
    inputs         what an app does: send, cancel, resume, delete
    replies        what a run posts to the thread that it is held in
    restoration    what becomes of a run that goes on from an earlier version
    timers         what time does: lapses, reminders, escalation, expiry
    notices        which step follows which
"""

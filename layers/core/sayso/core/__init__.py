"""The run as pure data and rules: no I/O, no clock, no randomness.

`events` says what can happen, and `state`, `call` and `exchange` fold events into the present. A
*transition* is a generator that reads a `State` and yields events. Each event is applied as soon as
it is yielded, so the next line already sees its effect. Transitions are grouped by who causes them:

    conversation   the app        messages, cancel, resume, delete
    turns          the model      claiming a request, and what its reply sets off
    decisions      an approver    asking, voting, editing
    attempts       a tool         claiming a call, and how it ends
    announcements  a channel      telling approvers
    timers         time           lapses, reminders, escalation, expiry
"""

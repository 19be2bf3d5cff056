"""One tool call, from its proposal to its result.

What a call is:

    lifecycle      its statuses, and every move between them
    state          all that is known of it
    policy         what the gates demand of it
    approvals      who may decide it, and whether they have said enough
    order          which calls of its turn it waits for
    ledger         what it adds to totals across runs

What moves it:

    checks         putting it before today's gates and facts
    requests       asking people about it, or ending it unstarted
    decisions      what their answers do
    attempts       starting it, and each way in which an attempt ends
    notifications  telling approvers
"""

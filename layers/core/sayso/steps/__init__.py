"""Each step is a short script of I/O around the pure transitions in `sayso.core`.

`core.notices` says which follows which. The same code runs on AWS, on a laptop and in the fault
simulation, because it reaches the world only through these:

    ports, engine     what the steps need; all of it in one argument

A call's way:

    start, propose    open a run; turn a model's or an outside agent's words into calls
    advance           take one model turn, and start its `auto` calls
    history, ask      choose what the model is sent; get its reply
    notify            tell approvers
    decide            store a person's decision
    check             put a call before today's gates and facts, and start it if it may start
    execute           have the worker run a call, and record how it went
    outside           hand out claims, and take results from elsewhere
    subagents         start a child's run, and carry its answer back
    chores            bring the ledger and related runs up to date with a call

On request:

    manage            send, cancel, resume, recheck, delete
    files, read_more  take in and hand out files; let the model read a shortened message
    standing          list and revoke standing approvals
    erase, restore    erase a person's runs; bring a damaged run back

In the background:

    wake, sweep       fire timers and repeat what was lost; follow deploys
    indexing, tidy    add older runs to the index; remove what nothing needs
"""

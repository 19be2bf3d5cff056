"""Each step is a short script of I/O around the pure transitions in `sayso.core`.

    start, propose   open a run; turn a model's or an outside agent's words into calls
    advance          ask the model once, with `history` choosing what is sent; start `auto` calls
    decide           store a person's decision
    check            put a call before today's gates and facts, and start it if it may start
    execute          have the worker run a call, and record how it went
    outside          hand out claims, and take results from elsewhere
    subagents        start a child's run, and carry its answer back
    notify           tell approvers
    manage           send, cancel, resume, delete
    restore          bring a damaged run back from the store's versions
    wake, sweep      fire timers, repeat what was lost, and follow deploys

`core.notices` says which follows which. All that they need of the world is in `ports`, so the same
code runs on AWS, on a laptop and in the fault simulation.
"""

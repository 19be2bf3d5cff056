"""Runs as the API and the audit trail show them, with secrets masked. Nothing here writes.

runs, calls      one run and its messages; one call
events, waiting  a run as a feed of events; holding a request open until there is one
listings         pages of runs and of waiting calls
search, paging   finding those through the index, with bounded work
audit, trail     pages of the audit trail; its entries, from events
erasure          the entries that an erased run keeps
basis            what `sayso policy check` needs to know of a run
sizing           keeping a reply within what Lambda can return
"""

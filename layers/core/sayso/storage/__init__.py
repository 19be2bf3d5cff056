"""Runs, their history and their hints in an object store, behind one commit loop.

ports, keys        what storage needs of the world; where things are in the store
runs               the commit loop; start here
handover           the notices and wake-ups that go with a commit
head, heads        the one object that decides a run; reading and writing it
migration          format 1, read as format 2
archive, segments  finished turns, kept out of that object
blobs, files       large results; files and their uploads
drafts             a reply that the model is still writing
ledger             totals and standing approvals across runs
index, indexer     keys that say where to look; writing and listing them
"""

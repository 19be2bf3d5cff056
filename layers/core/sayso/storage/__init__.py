"""Runs, their history and their hints in an object store, behind one commit loop."""

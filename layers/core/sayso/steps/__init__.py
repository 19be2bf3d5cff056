"""The steps of a run, each a short script of I/O around the pure transitions in `sayso.run`.

Every write goes through the one commit loop in `runs`. All that the engine needs of the outside
world is in `ports`, so the same code runs on AWS, on a laptop and in the fault simulation.
"""

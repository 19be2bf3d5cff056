"""The guarantees, judged from the record and from what the API says.

approval  G1, by the reference model: who had to agree to each start
starts    how often, in what order and how soon calls started
rest      what the API says of each run, once nothing is left to happen
totals    what the ledger lets pass unasked, and what it still holds at the end
deploys   whether waiting calls follow the gates
"""

from tests.simulation.checks import approval, rest, starts, totals


def check(world):
    approval.check(world)
    starts.check(world)
    totals.check_allowances(world)
    totals.check_released(world, rest.check(world))

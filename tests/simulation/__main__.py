"""Run many seeds: `python -m tests.simulation --seeds 100000 --jobs 2`."""

import argparse
import gc
import logging
import sys
import time
import traceback
from collections import Counter
from multiprocessing import Pool

from tests.simulation.record import Violation
from tests.simulation.world import World

_BATCH = 250


def run_batch(seeds):
    """Returns what the seeds reached, and the first that failed with why."""
    logging.disable()
    gc.set_threshold(50_000)  # Most of what a seed makes lives until it ends.
    counts, began = Counter(), time.process_time()
    for seed in seeds:
        try:
            world = World(seed).run()
        except (Violation, Exception):
            return counts, (seed, traceback.format_exc())
        counts.update(world.counts)
        counts.update({f"fault: {kind}": n for kind, n in world.faults.counts.items()})
        counts.update({"seeds": 1, "faults": world.faults.counts.total()})
    counts["CPU milliseconds"] = round(1000 * (time.process_time() - began))
    return counts, None


def trace(seed):
    logging.disable()
    world = World(seed)
    try:
        world.run()
    finally:
        for at, process, *words in world.trace:
            print(f"{at:10.3f} {process:12}", *words)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulation", description=__doc__)
    parser.add_argument("--seeds", type=int, default=1000, help="how many seeds to run")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=1, help="how many processes to use")
    parser.add_argument("--trace", type=int, metavar="SEED", help="print every step of one seed")
    options = parser.parse_args()
    if options.trace is not None:
        return trace(options.trace)
    seeds, totals = range(options.first, options.first + options.seeds), Counter()
    batches = (seeds[first : first + _BATCH] for first in range(0, len(seeds), _BATCH))
    with Pool(options.jobs) as pool:
        for counts, failure in pool.imap(run_batch, batches):
            if failure:
                seed, why = failure
                return f"{why}\nSeed {seed} failed. Replay it: {parser.prog} --trace {seed}"
            totals += counts
            print(f"{totals['seeds']:,} of {len(seeds):,} seeds", file=sys.stderr)
    for name, count in sorted(totals.items()):
        print(f"{count:12,}  {name}")
    print("No violation.")
    return None


if __name__ == "__main__":
    sys.exit(main())

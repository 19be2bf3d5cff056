"""Play more trials than the suite has time for: `python -m tests.reference --seeds 3000`."""

import argparse
import logging
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.reference.trial import Trial


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.reference", description=__doc__)
    parser.add_argument("--seeds", type=int, default=1000, help="how many seeds to run")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    options = parser.parse_args()
    logging.disable()
    reached = Counter()
    for seed in range(options.first, options.first + options.seeds):
        with TemporaryDirectory() as folder:
            reached += Trial(seed, Path(folder)).play()
    for name, count in sorted(reached.items()):
        print(f"{count:12,}  {name}")
    print("The engine and the model agree.")


if __name__ == "__main__":
    main()

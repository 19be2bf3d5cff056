"""`python -m bench [latency] [cpu]` prints tables and, as the last line, every key as JSON."""

import json
import sys

from bench import cpu
from bench.latency import scenarios

PARTS = {"latency": scenarios.measure, "cpu": cpu.measure}


def main(names: list[str]) -> None:
    if not set(names) <= set(PARTS):
        sys.exit(f"The parts are: {', '.join(PARTS)}.")
    figures = {key: figure for name in names or PARTS for key, figure in PARTS[name]().items()}
    print(json.dumps({key: round(figure, 3) for key, figure in figures.items()}))


if __name__ == "__main__":
    main(sys.argv[1:])

"""CPU time and bytes written, beside five other frameworks."""

import json
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from statistics import mean, median

from bench.cloud import cloud
from bench.environments import PEERS, WarmProcess, cold_start, python_for
from bench.table import print_table

Figures = Mapping[str, float]

LENGTHS = {0: 21, 100: 11, 1_000: 11, 10_000: 5}
"""Earlier messages, and how many rounds to measure."""

COLD_ROUNDS = 11
WRITE_CYCLES = 100
FUNCTIONS = {
    "advance": ("functions.advance.app", "call.pending"),
    "approve": ("functions.approve.app", "call.approved"),
    "api": ("functions.api.app", "run.ready"),
    "execute": ("functions.execute.app", "run.ready"),
    "worker": ("functions.approve.worker", None),
    "notify": ("functions.notify.app", None),
    "wake": ("functions.wake.app", "call.pending"),
}
"""Each function's module, and the notice that shows that it did its work."""


def interleaved(rounds: int, measures: Mapping[str, Callable[[], Figures]]) -> dict[str, Figures]:
    """Medians, taken in turns so that a noisy minute falls on everyone alike."""
    print(f"Measuring {', '.join(measures)}", file=sys.stderr)
    samples = [{name: measure() for name, measure in measures.items()} for _ in range(rounds)]
    return {
        name: {key: median(sample[name][key] for sample in samples) for key in figures}
        for name, figures in samples[0].items()
    }


def cold(
    pythons: Mapping[str, Path], sayso: WarmProcess, environ: Mapping[str, str]
) -> dict[str, Figures]:
    environ = {**environ, "AWS_ENDPOINT_URL_LAMBDA": sayso.ask("lambda_url")}

    def fresh(python: Path, function: str) -> Figures:
        module, proof = FUNCTIONS[function]
        event = json.dumps(sayso.ask("event_for", function=function))
        figures = cold_start(python, environ, "sayso", module, event)
        assert proof in [None, *sayso.ask("published")], f"{function} did not do its work"
        return figures

    measures = {
        peer: partial(cold_start, pythons[peer], environ, "peer", f"bench.systems.with_{peer}")
        for peer in PEERS
    }
    measures |= {f"sayso {name}": partial(fresh, pythons["sayso"], name) for name in FUNCTIONS}
    return interleaved(COLD_ROUNDS, measures)


def warm(processes: Mapping[str, WarmProcess]) -> dict[int, dict[str, Figures]]:
    def at(length: int, rounds: int) -> dict[str, Figures]:
        cycles = {name: partial(p.ask, "cycle", length=length) for name, p in processes.items()}
        return interleaved(rounds, cycles)

    at(0, 2), at(4, 2)
    return {length: at(length, rounds) for length, rounds in LENGTHS.items()}


def long_histories(sayso: WarmProcess) -> dict[str, Figures]:
    """One run, cycle after cycle. Every tenth finds the containers' caches empty."""
    rows = {}
    for kind, length in (
        ("imported", 10),
        ("imported", 1_000),
        ("grown", 1_000),
        ("imported", 10_000),
        ("grown", 10_000),
    ):
        print(f"Measuring {length:,} messages, {kind}", file=sys.stderr)
        run, cycles = sayso.ask(kind, length=length), []
        for number in range(WRITE_CYCLES):
            if number % 10 == 0:
                sayso.ask("forget")
            cycles.append(sayso.ask("approval", run=run, length=length + 4 * number))
        rows[f"{length:,} {kind}"] = {
            "cold_cache_cpu_ms": median(cycle["cpu_ms"] for cycle in cycles[::10]),
            "warm_cache_cpu_ms": median(cycle["cpu_ms"] for cycle in cycles[5::10]),
            "cold_cache_requests": median(cycle["requests"] for cycle in cycles[::10]),
            "written_bytes": mean(c["written_bytes"] + c["aside_written_bytes"] for c in cycles),
        }
    return rows


def measure() -> dict[str, float]:
    pythons = {system: python_for(system) for system in (*PEERS, "sayso")}
    with cloud() as environ:
        processes = {name: WarmProcess(python, name, environ) for name, python in pythons.items()}
        starts = cold(pythons, processes["sayso"], environ)
        cycles = warm(processes)
        histories = long_histories(processes["sayso"])
        for process in processes.values():
            process.close()

    print_table("Cold start", starts)
    for length, rows in cycles.items():
        print_table(f"Warm cycle after {length:,} messages", rows)
    print_table(f"Sayso, over {WRITE_CYCLES} cycles of one run", histories)

    def over(rows: Mapping[str, Figures], ours: str, peers: tuple[str, ...] = PEERS) -> float:
        return rows[ours]["cpu_ms"] / min(rows[peer]["cpu_ms"] for peer in peers)

    written = {name: row["written_bytes"] for name, row in histories.items()}
    return {
        "cold_approve": over(starts, "sayso approve"),
        "cold_advance": over(starts, "sayso advance"),
        "warm_0": over(cycles[0], "sayso", ("langchain",)),
        "warm_1000": over(cycles[1_000], "sayso"),
        "warm_10000": over(cycles[10_000], "sayso"),
        "written_10000": max(written["10,000 imported"], written["10,000 grown"])
        / written["10 imported"],
    }

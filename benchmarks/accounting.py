"""Holds `tacit account` to dp-accounting's estimates and to Opacus's RDP accountant."""

import itertools
import json
import math
import resource
import subprocess
import time
from argparse import Namespace
from pathlib import Path
from typing import NamedTuple

from accounting_references import DELTA, Steps, references
from results import Results, Table

RATES = (1e-4, 1e-3, 1e-2, 0.1, 1)
NOISES = (0.5, 1, 3, 20)
STEP_COUNTS = (1, 30, 1000, 100_000)
MOST_SECONDS = 2


class Answer(NamedTuple):
    epsilon: float
    noise: float
    seconds: float
    # The command has one thread, so this is its time on an idle machine.
    cpu_seconds: float


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def account(tacit: Path, run: Steps, *question: object) -> Answer:
    words = ["account", "--json", "--rate", run.rate, "--steps", run.count, "--delta", DELTA]
    command = [str(word) for word in (tacit, *words, *question)]
    started, cpu_before = time.monotonic(), children_cpu_seconds()
    printed = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return Answer(
        math.inf if printed["epsilon"] is None else printed["epsilon"],
        printed["noise"],
        time.monotonic() - started,
        children_cpu_seconds() - cpu_before,
    )


def measure_case(tacit: Path, results: Results, table: Table, run: Steps) -> dict:
    what = f"q {run.rate:g}, sigma {run.noise:g}, T {run.count}"
    known = references(run)
    prv = account(tacit, run, "--noise", run.noise)
    rdp = account(tacit, run, "--noise", run.noise, "--accountant", "rdp")
    answers = {"prv": prv, "rdp": rdp}
    results.at_least(f"{what}, PRV", prv.epsilon, known.optimistic)
    results.at_least(f"{what}, RDP", rdp.epsilon, known.optimistic)
    results.at_most(f"{what}, PRV", prv.epsilon, 1.02 * known.pessimistic + 0.01)
    results.at_most(f"{what}, RDP against Opacus", abs(rdp.epsilon / known.opacus - 1), 0.01)
    if prv.epsilon > 0:
        # A budget just above this noise's epsilon must lead back to this noise.
        budget = 1.0001 * prv.epsilon
        found = answers["search"] = account(tacit, run, "--epsilon", budget)
        results.at_most(f"{what}, epsilon of the noise found", found.epsilon, budget)
        results.at_most(f"{what}, noise found", found.noise, 1.01 * run.noise)
    slowest = max(answer.cpu_seconds for answer in answers.values())
    results.at_most(f"{what}, CPU seconds", slowest, MOST_SECONDS)
    epsilons = (known.optimistic, prv.epsilon, known.pessimistic, rdp.epsilon, known.opacus)
    table.add(
        what,
        [f"{epsilon:.6g}" for epsilon in epsilons] + [f"{prv.cpu_seconds:.2f}", f"{slowest:.2f}"],
    )
    return run._asdict() | known._asdict() | {name: a._asdict() for name, a in answers.items()}


def measure(args: Namespace, results: Results) -> None:
    epsilons = ("optimistic", "Tacit's PRV", "pessimistic", "Tacit's RDP", "Opacus's RDP")
    table = Table(f"Epsilon at delta {DELTA:g}", *epsilons, "PRV, s", "slowest, s")
    results.measurements["accounting"] = [
        measure_case(args.tacit, results, table, Steps(*case))
        for case in itertools.product(RATES, NOISES, STEP_COUNTS)
    ]

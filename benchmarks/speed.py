"""Times Tacit and CrypTen on the same ResNet-18 file: one image, two parties, on the CPU.

Both times run from masking the input to opening the logits, with the dealer's work and without
start-up or the sharing of the model. A run's time counts only if its answer is right.
"""

import os
import statistics
import sys
import tempfile
from argparse import Namespace
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import processes
from cases import Case
from inference import Agreement, infer
from results import MB, Results, Table

LEAST_SPEEDUP = 10
MOST_MEGABYTES = 1500
CRYPTEN_MODES = {"TFP": "party deals", "TTP": "dealer"}
# CrypTen is not held to Tacit's tolerance: this one only tells an answer from garbage.
CRYPTEN_TOLERANCE = 0.1


@dataclass(frozen=True)
class Timing:
    name: str
    seconds: list[float]
    error: float

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    def show(self, table: Table) -> None:
        spread = (self.median, min(self.seconds), max(self.seconds))
        cells = [len(self.seconds), *(f"{seconds:.3f}" for seconds in spread), f"{self.error:.5f}"]
        table.add(self.name, cells)


def time_tacit(args: Namespace, case: Case) -> tuple[Timing, processes.Memory]:
    # Sampling memory would slow a timed run, so it has a run of its own.
    sampled = infer(args.tacit, case, sample_memory=True)
    runs = [infer(args.tacit, case) for _ in range(args.runs)]
    for run in runs:
        if not run.agreement.holds():
            raise processes.RunError(f"Tacit's answer is wrong: {run.agreement}")
    seconds = [run.report["run"]["seconds"] for run in runs]
    timing = Timing("Tacit", seconds, max(run.agreement.error for run in runs))
    largest = max(*sampled.memory.each, *(run.memory.largest for run in [sampled, *runs]))
    return timing, processes.Memory(largest, sampled.memory.each)


def crypten_name(provider: str, threads: int) -> str:
    return f"CrypTen, {CRYPTEN_MODES[provider]}, {threads} thread{'s' * (threads > 1)}"


def crypten_environment(args: Namespace, provider: str, threads: int) -> dict[str, str]:
    environment = {
        "PYTHONPATH": str(args.crypten_folder),
        "OMP_NUM_THREADS": str(threads),
        "MKL_NUM_THREADS": str(threads),
        "GLOO_SOCKET_IFNAME": "lo",
        "CUDA_VISIBLE_DEVICES": "",
    }
    process_count = 3 if provider == "TTP" else 2
    if threads * process_count > len(os.sched_getaffinity(0)):
        # With too few cores, idle threads that spin would take them from the other processes.
        environment["OMP_WAIT_POLICY"] = "PASSIVE"
    return environment


def time_crypten(args: Namespace, case: Case, provider: str, threads: int) -> Timing:
    name = crypten_name(provider, threads)
    script = Path(__file__).with_name("crypten_infer.py")
    environment = crypten_environment(args, provider, threads)
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "runs.npz")
        arguments = [case.model, case.input, output, provider, str(1 + args.runs)]
        processes.run([sys.executable, script, *arguments], environment)
        with np.load(output) as saved:
            # The first run is a warm-up.
            seconds = saved["seconds"][1:].tolist()
            agreements = [Agreement.of(logits, case) for logits in saved["outputs"][1:]]
    # CrypTen's truncation returns garbage now and then, which costs it only that run.
    right = [i for i, agreement in enumerate(agreements) if agreement.holds(CRYPTEN_TOLERANCE)]
    if not right:
        raise processes.RunError(f"{name}: every answer is wrong: {agreements}")
    return Timing(name, [seconds[i] for i in right], max(agreements[i].error for i in right))


def compare(args: Namespace, results: Results) -> None:
    # CrypTen cannot read what the default exporter writes.
    case = Case(args.model_folder, "resnet18", "legacy")
    case.ensure_exported()
    table = Table("ResNet-18, 2 parties", "runs", "median s", "least s", "most s", "logit error")
    tacit, memory = time_tacit(args, case)
    tacit.show(table)
    results.at_most("peak MB of a Tacit process", memory.largest / MB, MOST_MEGABYTES)
    peers = []
    for provider in CRYPTEN_MODES:
        for threads in args.crypten_threads:
            peers.append(time_crypten(args, case, provider, threads))
            peers[-1].show(table)

    fastest = min(peers, key=lambda timing: timing.median)
    speedup = fastest.median / tacit.median
    results.at_least("speed-up", speedup, LEAST_SPEEDUP)
    results.measurements["speed"] = {
        "timings": [asdict(timing) for timing in [tacit, *peers]],
        "fastest_peer": fastest.name,
        "speedup": speedup,
        "memory": asdict(memory),
    }
    each = ", ".join(f"{peak / MB:.0f}" for peak in memory.each)
    print(f"\nTacit is {speedup:.1f} times as fast as the best setting ({fastest.name}).")
    print(f"Its processes peak at {each} MB; the most in any run is {memory.largest / MB:.0f} MB.")


def measure(args: Namespace, results: Results) -> None:
    try:
        compare(args, results)
    except processes.RunError as error:
        results.misses.append(f"speed: {error}")

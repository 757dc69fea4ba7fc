"""Times a training step of the small CNN in Tacit and in CrypTen: two parties, on the CPU.

Both run from masking the batch to the updated weights, with the dealer's work. The weights must end
near PyTorch's.
"""

import sys
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

import numpy as np
import processes
from results import Results, Table
from speed import CRYPTEN_MODES, LEAST_SPEEDUP, Timing, crypten_environment, crypten_name
from training_runs import (
    BATCH,
    LEARNING_RATE,
    MOMENTUM,
    prepared,
    shuffled,
    train_cnn,
    update_error,
    weights,
)

TACIT_STEPS = 10
TOLERANCE = 0.05
# CrypTen is not held to Tacit's tolerance: this one only tells training from garbage.
CRYPTEN_TOLERANCE = 0.5


def time_tacit(args: Namespace) -> Timing:
    """Each run's steps also bear its one-off work: planning, checking the files and saving."""
    seconds, errors = [], []
    with prepared(args.work, "--fashion", str(TACIT_STEPS * BATCH), str(TACIT_STEPS)) as folder:
        for _ in range(args.runs):
            report = train_cnn(args.tacit, folder, TACIT_STEPS).report
            seconds.append(report["run"]["seconds"] / TACIT_STEPS)
            errors.append(update_error(weights(folder / "tacit.onnx"), folder))
    if not max(errors) <= TOLERANCE:
        raise processes.RunError(f"Tacit's update is {max(errors):.1%} off PyTorch's")
    return Timing("Tacit", seconds, max(errors))


def write_batches(folder: Path) -> None:
    images, labels = (
        np.concatenate([np.load(folder / f"{name}{owner}.npy") for owner in range(2)])
        for name in ("images", "labels")
    )
    batches = np.reshape(shuffled(len(labels)), (-1, BATCH))
    targets = np.eye(10, dtype=np.float32)[labels]
    np.savez(folder / "batches", images=images[batches], targets=targets[batches])


def time_crypten(args: Namespace, folder: Path, provider: str, threads: int) -> Timing:
    script = Path(__file__).with_name("crypten_train.py")
    files = [folder / name for name in ("untrained.onnx", "batches.npz", "crypten.npz")]
    command = [sys.executable, script, *files, provider, str(LEARNING_RATE), str(MOMENTUM)]
    processes.run(command, crypten_environment(args, provider, threads))
    with np.load(files[-1]) as saved:
        trained = {name.removesuffix(".data"): values for name, values in saved.items()}
    # The first step is a warm-up.
    seconds = trained["seconds"][1:].tolist()
    return Timing(crypten_name(provider, threads), seconds, update_error(trained, folder))


def compare(args: Namespace, results: Results) -> None:
    tacit = time_tacit(args)
    table = Table("a step of 100 images", "runs", "median s", "least s", "most s", "update error")
    tacit.show(table)
    peers = []
    steps = 1 + args.runs
    with prepared(args.work, "--fashion", str(steps * BATCH), str(steps)) as folder:
        write_batches(folder)
        for provider in CRYPTEN_MODES:
            for threads in args.crypten_threads:
                peers.append(time_crypten(args, folder, provider, threads))
                peers[-1].show(table)

    # CrypTen's truncation returns garbage now and then. That costs no time, so one right answer
    # shows that all its settings did the work.
    if not any(peer.error <= CRYPTEN_TOLERANCE for peer in peers):
        raise processes.RunError("none of CrypTen's updates is near PyTorch's")
    fastest = min(peers, key=lambda timing: timing.median)
    speedup = fastest.median / tacit.median
    results.at_least("speed-up of a training step", speedup, LEAST_SPEEDUP)
    results.measurements["step"] = {
        "timings": [asdict(timing) for timing in [tacit, *peers]],
        "fastest_peer": fastest.name,
        "speedup": speedup,
    }
    print(f"\nTacit is {speedup:.1f} times as fast as the best setting ({fastest.name}).")

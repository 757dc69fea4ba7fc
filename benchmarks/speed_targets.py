"""Judges the rows of speed.json."""

import statistics
from dataclasses import dataclass

from results import MB
from workloads import Workload

# On a CPU, with two parties and the usual batch, against the fastest peer.
LEAST_FACTORS = {
    "relu": 12,
    "matmul": 4,
    "cnn-step": 25,
    "resnet18": 25,
    "resnet50": 20,
    "bert-layer": 4,
    "bert": 6,
}
# This also meets a factor's target, if Tacit is ahead of every peer.
MOST_OVER_FLOOR = 1.5
LEAST_SHARE_OF_PEAK = 0.8
MOST_RESNET18_BYTES = 1500 * MB

# On one H100: the whole time, and the online time.
MOST_GPU_SECONDS = {
    "relu": (0.02, None),
    "matmul": (0.015, None),
    "cnn-step": (0.08, None),
    "resnet18": (0.15, None),
    "resnet50": (0.35, 0.15),
    "bert": (1.8, 0.9),
}
LEAST_FP64_RATE, LEAST_INT8_RATE = 4e12, 12e12
# Five times the best that CrypTen reached on that card, in one of these convolutions.
LEAST_GPU_CONV_RATE = 5 * 0.42e12

MOST_TIME_PER_SCALE = 1.1
MOST_MEMORY_GROWTH = 1.1
WHOLE_BATCHES = ("relu", "matmul", "ring-matmul", "ring-matmul-4096")


@dataclass(frozen=True)
class Verdict:
    target: str
    met: bool


@dataclass(frozen=True)
class Lead:
    factor: float
    at_least: bool  # the fastest peer was stopped at the limit

    def __str__(self) -> str:
        return f"{'over ' * self.at_least}{self.factor:.{int(self.factor < 20)}f}×"


def seconds(record: dict) -> float:
    return statistics.median(record["seconds"])


def rate(row: dict) -> float:
    return row["multiply_adds"] / seconds(row)


def lead(row: dict) -> Lead | None:
    """Over the fastest peer. A peer's time counts even if its answer is wrong."""
    times = [
        (seconds(peer), False) if "seconds" in peer else (peer["over_seconds"], True)
        for peer in row["peers"].values()
        if "cannot_run" not in peer
    ]
    return Lead(min(times)[0] / seconds(row), min(times)[1]) if times else None


def lead_with_setup(row: dict) -> Lead | None:
    """In inference, Tacit masks the weights in its set-up, and the peers do so in every run."""
    work = Workload(row["work"], row["scale"], row["small"])
    if work.is_operation or work.trains:
        return None
    return lead(row | {"seconds": [seconds(row) + row["setup_seconds"]]})


def on_cpu(row: dict) -> list[Verdict]:
    verdicts, work, ahead = [], row["work"], lead(row)
    near_floor = seconds(row) <= MOST_OVER_FLOOR * row["floor_seconds"]
    if work in LEAST_FACTORS and ahead:
        target, reached = f"{LEAST_FACTORS[work]}×", ahead.factor >= LEAST_FACTORS[work]
        if not reached and ahead.factor > 1 and near_floor:
            target, reached = f"ahead, within {MOST_OVER_FLOOR}× of the floor", True
        verdicts.append(Verdict(target, reached))
    if work == "ring-matmul":
        reached = row["floor_seconds"] / seconds(row) >= LEAST_SHARE_OF_PEAK
        verdicts.append(Verdict(f"{LEAST_SHARE_OF_PEAK:.0%} of the peak", reached))
    if work == "resnet18" and row["peak_memory_bytes"] > MOST_RESNET18_BYTES:
        verdicts.append(Verdict(f"{MOST_RESNET18_BYTES // MB:,} MB", False))
    return verdicts


def on_gpu(row: dict) -> list[Verdict]:
    verdicts, work = [], row["work"]
    whole, online = MOST_GPU_SECONDS.get(work, (None, None))
    if whole:
        verdicts.append(Verdict(f"{whole * 1000:.0f} ms", seconds(row) <= whole))
    if online and row["online_seconds"]:
        reached = statistics.median(row["online_seconds"]) <= online
        verdicts.append(Verdict(f"{online * 1000:.0f} ms online", reached))
    least = {
        "ring-matmul-4096": LEAST_FP64_RATE if row["kernels"] == "fp64 limbs" else LEAST_INT8_RATE,
        "ring-conv": LEAST_GPU_CONV_RATE,
    }.get(work)
    if least:
        verdicts.append(Verdict(f"{least / 1e9:,.0f} G/s", rate(row) >= least))
    return verdicts


def identity(row: dict) -> tuple:
    return tuple(row[field] for field in ("work", "parties", "scale", "device", "kernels", "small"))


def usual_batch(row: dict, rows: list[dict]) -> dict | None:
    return next((other for other in rows if identity(other) == identity(row | {"scale": 1})), None)


def judge(row: dict, rows: list[dict]) -> list[Verdict]:
    if row["small"]:
        return []
    if row["scale"] == 1:
        return [] if row["parties"] > 2 else (on_cpu if row["device"] == "cpu" else on_gpu)(row)
    if not (usual := usual_batch(row, rows)):
        return []
    most = MOST_TIME_PER_SCALE * row["scale"]
    verdicts = [Verdict(f"{most:g}× the time", seconds(row) <= most * seconds(usual))]
    if row["work"] not in WHOLE_BATCHES:
        same = row["peak_memory_bytes"] <= MOST_MEMORY_GROWTH * usual["peak_memory_bytes"]
        verdicts.append(Verdict("the same memory", same))
    return verdicts

"""The benchmarks' command line. It is read before any package is installed."""

import argparse
import os
from pathlib import Path

from cases import EXPORTERS, NETWORKS, TRANSFORMERS

ROOT = Path(__file__).resolve().parent.parent
BUILT_TACIT = ROOT / os.environ.get("BUILD_DIR", "build") / "src/cli/tacit"
PARTS = ("accuracy", "speed", "transformers", "training", "privacy", "accounting")
TRAINING_PARTS = ("tables", "epoch", "step", "federated", "shared")


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not a positive number")
    return int(text)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="benchmarks/run",
        description="Measures Tacit against its targets, and exits with 1 if it misses one.",
        epilog="example: benchmarks/run accuracy --models resnet18 --exporter legacy",
    )
    parser.add_argument("part", nargs="?", choices=PARTS, help="default: all")
    parser.add_argument(
        "--tacit", type=Path, metavar="FILE", help="the command to measure (default: build it)"
    )
    parser.add_argument(
        "--python",
        type=Path,
        metavar="FILE",
        help="a Python that has requirements.txt (default: make a virtual environment)",
    )
    parser.add_argument(
        "--work",
        type=Path,
        default=ROOT / "build-benchmarks",
        metavar="DIR",
        help="where packages, models and results.json go (default: build-benchmarks)",
    )

    accuracy = parser.add_argument_group("accuracy and transformers: results, rounds and bytes")
    accuracy.add_argument(
        "--models", nargs="+", choices=NETWORKS, default=NETWORKS, help="default: all"
    )
    accuracy.add_argument(
        "--transformers", nargs="+", choices=TRANSFORMERS, default=TRANSFORMERS, help="default: all"
    )
    accuracy.add_argument(
        "--exporter",
        choices=EXPORTERS,
        default="default",
        help="PyTorch's ONNX exporter; legacy is dynamo=False",
    )
    accuracy.add_argument("--device", choices=("cpu", "cuda"), default="cpu", help="default: cpu")

    cores = len(os.sched_getaffinity(0))
    speed = parser.add_argument_group("timings against CrypTen, on the CPU")
    speed.add_argument(
        "--runs", type=positive, default=5, metavar="N", help="timed runs of each (default: 5)"
    )
    speed.add_argument(
        "--crypten-threads",
        type=positive,
        nargs="+",
        default=sorted({1, max(1, cores // 2), cores}),
        metavar="N",
        help="threads per CrypTen process to try (default: one, half and all of the cores)",
    )

    training = parser.add_argument_group("training and privacy")
    training.add_argument(
        "--only", nargs="+", choices=TRAINING_PARTS, default=TRAINING_PARTS, help="default: all"
    )
    training.add_argument(
        "--steps", type=positive, metavar="N", help="cut the epoch short (default: all 600)"
    )

    args = parser.parse_args()
    args.parts = [args.part] if args.part else PARTS
    times_step = "training" in args.parts and "step" in args.only
    times_layer = "transformers" in args.parts and "bert_layer" in args.transformers
    args.needs_crypten = times_step or times_layer or "speed" in args.parts
    args.work = args.work.resolve()
    args.model_folder = args.work / "models"
    args.crypten_folder = args.work / "crypten"
    args.must_build = args.tacit is None
    args.tacit = (args.tacit or BUILT_TACIT).resolve()
    if not args.must_build and not (args.tacit.is_file() and os.access(args.tacit, os.X_OK)):
        parser.error(f"--tacit: {args.tacit} is not a program")
    return args

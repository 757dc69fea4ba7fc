"""Imports CrypTen, and starts its parties."""

import argparse
import sys
import types
from collections.abc import Callable

# CrypTen imports a private module that PyTorch has since removed, and never uses it.
sys.modules["torch.onnx._internal.registration"] = types.SimpleNamespace(registry=None)

import crypten  # noqa: E402


def run_parties(party: Callable[[argparse.Namespace], None], args: argparse.Namespace) -> None:
    crypten.cfg.mpc.provider = args.provider
    if crypten.mpc.run_multiprocess(world_size=2)(party)(args) is None:
        sys.exit("a CrypTen process failed")

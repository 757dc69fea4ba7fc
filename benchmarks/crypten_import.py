"""CrypTen imports a private module that PyTorch has since removed, and never uses it."""

import sys
import types

import torch.onnx  # noqa: F401

sys.modules["torch.onnx._internal.registration"] = types.SimpleNamespace(registry=None)

import crypten

__all__ = ["crypten"]

"""CrypTen imports a private module that PyTorch has since removed, and never uses it."""

import sys
import types

sys.modules["torch.onnx._internal.registration"] = types.SimpleNamespace(registry=None)

import crypten  # noqa: E402

__all__ = ["crypten"]

"""Checks saved models with onnx.checker and ONNX Runtime, which the C suite cannot call.

Usage: python tests/onnx/check_saved.py build/libtacit.so
"""

import ctypes
import sys
import tempfile
from pathlib import Path

import numpy as np
from fixture_builder import FIXTURES, run

import onnx
from onnx import numpy_helper

tacit = ctypes.CDLL(sys.argv[1])
tacit.tacit_model_load_trainable.restype = ctypes.c_void_p
tacit.tacit_error.restype = ctypes.c_char_p


def save(source, target, recipient):
    party = ctypes.c_void_p()
    options = (ctypes.c_uint32 * 10)(40, 0, 0, 1, 2)  # tacit_options, simulating two parties
    assert tacit.tacit_join(ctypes.byref(party), options) == 0
    model = ctypes.c_void_p(tacit.tacit_model_load_trainable(party, bytes(source), 0))
    assert tacit.tacit_model_save(model, recipient, bytes(target)) == 0, tacit.tacit_error(party)
    tacit.tacit_leave(party)


def check(source, target, recipient):
    save(source, target, recipient)
    graph = onnx.load(source).graph
    if all(port.type.tensor_type.HasField("shape") for port in graph.output):
        onnx.checker.check_model(target, full_check=True)
    values = onnx.load(source.with_suffix(".values"), format="protobuf").graph.initializer
    stored = {tensor.name for tensor in graph.initializer}
    names = [port.name for port in graph.input if port.name not in stored]
    arrays = [numpy_helper.to_array(value) for value in values]
    feeds = {
        n: a / np.float32(255) if a.ndim == 4 and a.dtype == np.uint8 else a
        for n, a in zip(names, arrays, strict=False)
    }
    results = run(target, feeds)
    if not any(n.op_type == "BatchNormalization" and len(n.output) > 1 for n in graph.node):
        for result, expected in zip(results, run(source, feeds), strict=True):
            np.testing.assert_allclose(result, expected, rtol=1e-3, atol=1e-3)


if __name__ == "__main__":
    # The first has statistics beyond a parameter's range, and the others lack their weights.
    left_out = ("raw_statistics", "small_cnn", "wide")
    sources = [
        p.with_suffix(".onnx") for p in FIXTURES.glob("*/*.values") if p.stem not in left_out
    ]
    with tempfile.TemporaryDirectory() as folder:
        for source in sorted(sources):
            for recipient in (0, 1):
                print(source.name, "for party", recipient)
                check(source, Path(folder) / source.name, recipient)

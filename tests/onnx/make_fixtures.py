"""Writes tests/onnx/fixtures. Needs torch, onnx, onnxscript and onnxruntime; CI does not run it.

runs/NAME.onnx must give the outputs in runs/NAME.values, which are ONNX Runtime's. That file is a
model whose initializers are the inputs and then the outputs. refused/ holds models that must be
refused, and secrecy/ holds pairs that must look the same to the other parties.
"""

import shutil

import fixture_graphs
import fixture_refusals
import fixture_torch
from fixture_builder import FIXTURES

if __name__ == "__main__":
    shutil.rmtree(FIXTURES, ignore_errors=True)
    for folder in ("runs", "refused", "secrecy"):
        (FIXTURES / folder).mkdir(parents=True)
    fixture_graphs.write_all()
    fixture_refusals.write_all()
    fixture_torch.write_all()
    for path in FIXTURES.glob("*/*"):
        for trace in (b".py", b"site-packages", bytes(FIXTURES)):
            assert trace not in path.read_bytes(), f"{path} holds {trace}"

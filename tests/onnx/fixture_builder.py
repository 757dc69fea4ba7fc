"""Builds small ONNX graphs, and records what ONNX Runtime computes for them."""

import zlib
from pathlib import Path

import numpy as np
import onnxruntime

import onnx
from onnx import helper, numpy_helper

FIXTURES = Path(__file__).resolve().parent / "fixtures"


def run(path, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(path, options).run(None, feeds)


def record(path, feeds):
    outputs = run(path, feeds)
    for index, output in enumerate(outputs):
        assert output.size < 2 or np.ptp(output.astype(float)) > 0.02, f"{path}: {index} is flat"
    tensors = [numpy_helper.from_array(value) for value in [*feeds.values(), *outputs]]
    values = onnx.ModelProto(graph=onnx.GraphProto(initializer=tensors))
    path.with_suffix(".values").write_bytes(values.SerializeToString())
    return outputs


class Graph:
    """Arrays and lists given to `node` become initializers; None leaves an input out."""

    def __init__(self, name, opset=18, seed=None):
        self.name, self.opset = name, opset
        self.rng = np.random.default_rng(zlib.crc32((seed or name).encode()))
        self.proto = onnx.GraphProto(name=name)
        self.feeds = {}

    def random(self, *shape, low=-1.0, high=1.0):
        return self.rng.uniform(low, high, shape).astype(np.float32)

    def input(self, *shape, declared=None, value=None):
        name = "xyzuvw"[len(self.feeds)]
        if value is None:  # exact in fixed point, so that maxima and ties are too
            value = np.round(self.random(*shape) * 512) / 256
        self.feeds[name] = value
        kind = helper.np_dtype_to_tensor_dtype(value.dtype)
        self.proto.input.append(helper.make_tensor_value_info(name, kind, declared or value.shape))
        return name

    def store(self, value, name=None):
        if not isinstance(value, onnx.TensorProto):
            value = numpy_helper.from_array(np.asarray(value))
        value.name = name or f"w{len(self.proto.initializer)}"
        self.proto.initializer.append(value)
        return value.name

    def node(self, op, *inputs, outputs=1, **attributes):
        names = ["" if x is None else x if isinstance(x, str) else self.store(x) for x in inputs]
        label = f"{op.lower()}{len(self.proto.node)}"
        results = [f"{label}_{i}" for i in range(outputs)]
        self.proto.node.append(helper.make_node(op, names, results, label, **attributes))
        return results[0] if outputs == 1 else results

    def output(self, *names, kind=onnx.TensorProto.FLOAT):
        self.proto.output.extend(helper.make_tensor_value_info(n, kind, None) for n in names)

    def result(self, op, *inputs, kind=onnx.TensorProto.FLOAT, **attributes):
        self.output(self.node(op, *inputs, **attributes), kind=kind)

    def batch_norm(self, x, channels, **attributes):
        scale, variance = (self.random(channels, low=0.5, high=2) for _ in range(2))
        bias, mean = self.random(channels), self.random(channels)
        return self.node("BatchNormalization", x, scale, bias, mean, variance, **attributes)

    def save(self, folder, **fields):
        opsets = [helper.make_opsetid("", self.opset)]
        model = helper.make_model(self.proto, opset_imports=opsets, ir_version=10, **fields)
        path = FIXTURES / folder / f"{self.name}.onnx"
        path.write_bytes(model.SerializeToString())
        return path

    def save_run(self):
        return record(self.save("runs"), self.feeds)

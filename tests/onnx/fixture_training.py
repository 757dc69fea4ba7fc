"""Models to train, with PyTorch's gradients for one batch.

training/NAME.values holds the model's inputs, then "labels" and "logits", then under each
parameter's name its gradient and under each running statistic's name its value after the pass.
NAME.clipped is the same, with each row's gradient clipped to a norm of 1.
"""

import copy
import gzip
from pathlib import Path

import numpy as np
import torch
from fixture_builder import FIXTURES, Graph
from torch import nn
from torch.nn import functional as F

import onnx
from onnx import numpy_helper

FASHION = Path("/usr/share/datasets/fashion-mnist")
# test_gradients.c has the same numbers and formulas, for tensors that are too large to store.
MOST_STORED = 4093
NEEDED_NOTES = ("fx_node", "original_node_name", "ExportedProgram.graph_signature")
TRAINING = dict(dynamo=False, training=torch.onnx.TrainingMode.TRAINING, do_constant_folding=False)


def uniform(count, state):
    values = np.empty(count)
    for i in range(count):
        state = (state * 6364136223846793005 + 1442695040888963407) % 2**64
        values[i] = (state >> 11) * 2.0**-53
    return values


def sketch(values):
    """Sums with random signs, which keep the norm of a difference within a few percent."""
    signs = np.where(uniform(values.size, 2) < 0.5, -1, 1)
    return np.bincount(np.arange(values.size) % MOST_STORED, values.ravel() * signs)


def fashion(count):
    images = gzip.decompress((FASHION / "t10k-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((FASHION / "t10k-labels-idx1-ubyte.gz").read_bytes())
    pixels = np.frombuffer(images, np.uint8, count * 784, 16).reshape(count, 1, 28, 28)
    return pixels, np.frombuffer(labels, np.uint8, count, 8).astype(np.int64)


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(3, 8, 3, padding=1)
        self.block = nn.Sequential(
            nn.Conv2d(8, 8, 3, padding=1, bias=False),
            nn.BatchNorm2d(8),
            nn.ReLU(),
            nn.Conv2d(8, 8, 3, padding=1, bias=False),
            nn.BatchNorm2d(8, momentum=0.25),
        )
        self.last = nn.Linear(8, 10)

    def forward(self, x):
        x = F.relu(self.stem(x))
        return self.last(F.adaptive_avg_pool2d(F.relu(x + self.block(x)), 1).flatten(1))


class Mixed(nn.Module):
    """Constants, an integer input, a tied weight, and fresh norms that exporters merge."""

    def __init__(self, groups):
        super().__init__()
        self.register_buffer("mean", torch.rand(6))
        self.register_buffer("deviation", torch.rand(6) + 0.5)
        self.table = nn.Embedding(10, 8)
        self.first, self.second = nn.Linear(6, 8), nn.Linear(8, 8)
        self.norm1, self.norm2 = nn.LayerNorm(8), nn.LayerNorm(8)
        self.plain = nn.LayerNorm(8, elementwise_affine=False)
        self.grouped = nn.GroupNorm(2, 8) if groups else nn.Identity()

    def forward(self, x, token):
        x = self.norm1(self.first((x - self.mean) / self.deviation) + self.table(token))
        x = self.norm2(self.second(F.gelu(x)))
        x = self.plain(self.second(F.silu(x)) + torch.tanh(x) * 0.5)
        return F.linear(self.grouped(x[:, :, None])[:, :, 0], self.table.weight)


def export(module, inputs, path, **options):
    names = ["x", "token"][: len(inputs)]
    torch.onnx.export(
        copy.deepcopy(module), inputs, path, input_names=names, verbose=False, **options
    )
    model = onnx.load(path)
    path.with_suffix(".onnx.data").unlink(missing_ok=True)
    graph = model.graph
    for part in (model, graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        needed = [note for note in part.metadata_props if note.key.endswith(NEEDED_NOTES)]
        part.ClearField("metadata_props")
        part.metadata_props.extend(needed)
        part.ClearField("doc_string")
    for tensor in graph.initializer:
        tensor.ClearField("data_location")
        if np.prod(tensor.dims) > MOST_STORED:
            tensor.ClearField("raw_data")
    path.write_bytes(model.SerializeToString())


def clip_gradients(module, inputs, labels, clip):
    """Sets each gradient to the mean of the rows' clipped ones."""
    parameters = list(module.parameters())
    rows = []
    for i in range(len(labels)):
        logits = module(*(x[i : i + 1] for x in inputs))
        row = torch.autograd.grad(F.cross_entropy(logits, labels[i : i + 1]), parameters)
        norm = torch.cat([part.flatten() for part in row]).norm()
        assert norm > clip
        rows.append([part * clip / norm for part in row])
    for parameter, parts in zip(parameters, zip(*rows, strict=True), strict=True):
        parameter.grad = torch.stack(parts).mean(0)


def write(name, module, inputs, labels, clip=None, **options):
    """Images stay bytes in the file, and are divided by 255."""
    path = FIXTURES / "training" / f"{name}.onnx"
    tensors = tuple(torch.tensor(x / np.float32(255) if x.dtype == np.uint8 else x) for x in inputs)
    export(module, tensors, path, **options)
    exact = copy.deepcopy(module).double()
    # Tracing in training mode is itself a pass, so the file's running statistics have moved.
    for tensor in onnx.load(path).graph.initializer:
        if "running" in tensor.name:
            exact.get_buffer(tensor.name).copy_(torch.tensor(numpy_helper.to_array(tensor)))
    doubles = [x.double() if x.is_floating_point() else x for x in tensors]
    logits = exact(*doubles)
    F.cross_entropy(logits, torch.tensor(labels)).backward()
    write_values(path.with_suffix(".values"), exact, inputs, labels, logits)
    if clip:
        clip_gradients(exact, doubles, torch.tensor(labels), clip)
        write_values(path.with_suffix(".clipped"), exact, inputs, labels, logits)


def write_values(path, exact, inputs, labels, logits):
    values = [numpy_helper.from_array(x) for x in inputs]
    values.append(numpy_helper.from_array(labels, "labels"))
    results = {"logits": logits.detach()}
    results |= {key: parameter.grad for key, parameter in exact.named_parameters()}
    results |= {key: buffer for key, buffer in exact.named_buffers() if "running" in key}
    for key, result in results.items():
        stored = sketch(result.numpy()) if result.numel() > MOST_STORED else result.numpy()
        values.append(numpy_helper.from_array(stored.astype(np.float32), key))
    whole = onnx.ModelProto(graph=onnx.GraphProto(initializer=values))
    path.write_bytes(whole.SerializeToString())


def classifier(features, *layers):
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(features, 10)).eval()


def fill_by_formula(layer):
    values = (2 * uniform(layer.weight.numel(), 1) - 1) / 48
    layer.weight.data = torch.tensor(values).float().view_as(layer.weight)


def networks():
    torch.manual_seed(3)
    rng = np.random.default_rng(3)
    cnn = nn.Sequential(
        *(nn.Conv2d(1, 16, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()),
        *(nn.Linear(2304, 100), nn.ReLU(), nn.Linear(100, 10)),
    ).eval()
    fill_by_formula(cnn[4])
    images, labels = fashion(100)
    write("small_cnn", cnn, [images], labels, dynamo=True)

    dark = classifier(144, nn.Conv2d(1, 4, 3), nn.ReLU(), nn.AvgPool2d(4))
    nn.init.zeros_(dark[0].bias)
    write("zero_bias", dark, [images[:8]], labels[:8], dynamo=False)

    batch = [rng.normal(size=(6, 3, 8, 8)).astype(np.float32)], labels[:6]
    separable = classifier(
        128,
        *(nn.Conv2d(3, 6, 1), nn.ReLU6(), nn.Conv2d(6, 6, 3, 2, 1, groups=6), nn.ReLU6()),
        nn.Conv2d(6, 8, 1),
    )
    write("separable", separable, *batch, dynamo=True, optimize=False)
    windows = classifier(
        2 * 9 * 9,
        *(nn.Conv2d(3, 4, 3, stride=2, padding=1), nn.ReLU()),
        *(nn.Conv2d(4, 6, 3, dilation=2, padding=2), nn.ReLU()),
        *(nn.Conv2d(6, 6, 3, padding=1, groups=3), nn.ReLU()),
        nn.ConvTranspose2d(6, 2, 2, stride=2, output_padding=1, groups=2),
    )
    write("convolutions", windows, *batch, dynamo=False)
    write("residual", Residual().train(), *batch, **TRAINING)
    write("residual_opset_11", Residual().train(), *batch, **TRAINING, opset_version=11)

    rows = [rng.normal(size=(6, 6)).astype(np.float32), rng.integers(0, 10, 6)], labels[:6]
    write("mixed_legacy", Mixed(True).eval(), *rows, dynamo=False, do_constant_folding=False)
    write("mixed_unoptimized", Mixed(True).eval(), *rows, dynamo=True, optimize=False)
    write("mixed_optimized", Mixed(False).eval(), *rows, dynamo=True)

    flat = (torch.zeros(4, 6),)
    normed = nn.Sequential(nn.Linear(6, 6), nn.BatchNorm1d(6)).train()
    export(normed, flat, FIXTURES / "training" / "lost_mode.onnx", dynamo=True, optimize=False)

    # The first layer's gradient checks the wide one's input gradient.
    wide = classifier(
        256, nn.Conv2d(3, 128, 1), nn.Conv2d(128, 256, 5, padding=2), nn.AdaptiveMaxPool2d(1)
    )
    fill_by_formula(wide[1])
    write("wide", wide, [batch[0][0][:2, :, :4, :4].copy()], labels[:2], dynamo=False)


def by_hand():
    g = Graph("roles")
    x = g.input(2, 4)

    def stored(name, *shape):
        return g.store(g.random(*shape, low=0.5, high=2), name)

    h = g.node("Sub", x, g.node("Reshape", stored("mean", 4), [1, 4]))
    h = g.node("Mul", g.node("Mul", h, stored("factor", 4)), stored("gate", 4))
    h = g.node("MatMul", h, g.node("Identity", stored("aliased", 4, 4)))
    h = g.node("Sub", g.node("Mul", h, stored("scalar")), stored("offset", 1))
    h = g.node("Add", h, g.node("Constant", value=numpy_helper.from_array(g.random(4))))
    h = g.node("Where", g.node("Less", h, stored("limit", 4)), h, g.node("Neg", h))
    ones = stored("scale", 4)
    h = g.node("BatchNormalization", h, ones, stored("bias", 4), stored("running", 4), ones)
    g.node("Add", h, stored("unused", 4))
    g.result("Clip", h, stored("bound", 1))
    g.save("training")

    g = Graph("dropout")
    h = g.node("Mul", g.input(4096), g.store(np.float16([1]), "gain"))
    g.output(g.node("Dropout", h, np.float32(0.25), np.bool_(True), outputs=2)[0])
    g.save("training", producer_name="confidential", doc_string="confidential\0 too")


def write_all():
    networks()
    by_hand()

"""What ONNX's own cases leave out: shape arithmetic, secret indices, and newer attributes."""

import numpy as np
from fixture_builder import Graph

from onnx import TensorProto

BOOL, INT64 = TensorProto.BOOL, TensorProto.INT64


def masks():
    g = Graph("masks", 20)
    x = g.input(2, 3, 3)
    kept = g.node("Cast", g.input(value=np.int64([[1, 1, 0], [1, 0, 0]])), to=BOOL)
    grid = np.stack(np.meshgrid([0, 1], [2, 0, 1], indexing="ij"), -1)
    picked = g.node("GatherND", kept, grid)
    steps = g.node("Range", np.int64(0), g.node("Gather", g.node("Shape", x), 2), np.int64(1))
    causal = g.node("LessOrEqual", steps, g.node("Unsqueeze", steps, [1]))
    both = g.node("And", causal, g.node("Unsqueeze", picked, [1]))
    g.output(both, g.node("Or", picked, kept), g.node("Xor", picked, kept), kind=BOOL)
    g.result("Where", g.node("Not", both), np.float32(-9), x)
    g.result("Where", g.node("IsNaN", x), np.float32(7), x)
    g.result("Where", g.node("Not", g.node("IsInf", x)), x, np.float32(7))
    positions = g.node("CumSum", g.node("Cast", kept, to=INT64), np.int64(1))
    g.result("Gather", np.int64([5, -7, 900000]), positions, kind=INT64)
    g.result("Gather", np.bool_([0, 1, 0]), positions, kind=BOOL)
    g.save_run()


def shape_arithmetic():
    """Each result is read as indices, so that it must be computed in the clear."""
    g = Graph("more_shape_arithmetic", 18)
    x = g.input(2, 3, 40)
    dims = g.node("Shape", x, end=2)
    square = g.node("Tile", g.node("Unsqueeze", dims, [0]), [3, 2])
    halves = g.node("Div", g.node("Cast", square, to=1), np.float32([2, 2, -2, 4]))
    low = g.node("GreaterOrEqual", square, [3, 3, 2, 4])
    odd = g.node("Xor", low, g.node("Or", g.node("Not", low), np.bool_([[1], [0], [1]])))
    real_range = g.node("Range", np.float32(0.5), np.float32(3), np.float32(0.75))
    reals = [g.node(op, halves) for op in ("Floor", "Ceil", "Round", "Abs")]
    reals += [
        g.node("Pow", real_range, np.float32([3, 2, 1, 3])),
        g.node("Mean", halves, real_range),
    ]
    for indices in (
        g.node("Trilu", square, np.int64(1), upper=0),
        g.node("CumSum", square, np.int64(1), reverse=1, exclusive=1),
        g.node("Min", square, [9, 1, 9, 2], [[1], [5], [5]]),
        g.node("Max", dims, [3]),
        g.node("Pow", square, np.int64(3)),
        g.node("EyeLike", square, k=1),
        g.node("GatherElements", square, [[3, 0], [1, 2]], axis=1),
        g.node("ScatterND", square, [[1, 2], [1, 2], [0, -1]], [5, 3, 4], reduction="mul"),
        g.node("ScatterElements", square, [[1, 1]], [[5, 6]], axis=1, reduction="add"),
        *(g.node(f"Reduce{op}", square, [1]) for op in ("Sum", "Prod", "Min", "Max")),
        *(g.node("Cast", value, to=INT64) for value in [odd, *reals]),
    ):
        g.result("Gather", x, indices, axis=2)
    g.save_run()


def picks():
    g = Graph("picks", 18)
    x = g.input(2, 3, 4)
    pairs = g.input(value=np.int64([[[1, -1], [0, 2]], [[-2, 1], [1, 0]]]))
    along = g.input(value=np.int64([[[3, -1], [0, 2]], [[1, 0], [-4, 2]]]))
    updates = g.input(2, 2, 4)
    small = g.node("Slice", updates, [0], [2], [2])
    g.result("GatherND", x, pairs)
    g.result("GatherND", x, pairs, batch_dims=1)
    g.result("GatherND", x, [[[2], [0]], [[1], [1]]], batch_dims=1)
    g.result("GatherElements", x, along, axis=2)
    g.result("ScatterND", x, pairs, updates)
    g.result("ScatterND", x, pairs, updates, reduction="add")
    g.result("ScatterElements", x, along, small, axis=2, reduction="add")
    for reduction in ("add", "mul", "min", "max"):
        g.result("ScatterND", x, [[[0, 1], [0, 1]], [[1, 1], [1, 1]]], updates, reduction=reduction)
    g.result("ScatterND", x, [[[1, 2], [0, 1]], [[0, 0], [1, 0]]], updates)
    for largest in (0, 1):
        values, places = g.node("TopK", g.node("Round", x), [3], largest=largest, outputs=2)
        g.output(values)
        g.output(places, kind=INT64)
    g.result("OneHot", along, np.int64(3), np.float32([-1, 2.5]), axis=1)
    whole = g.node("Cast", g.node("Mul", x, np.float32(8)), to=INT64)
    divisor = g.node("Neg", g.node("Shape", x, start=1, end=2))
    for op, options in (("Div", {}), ("Mod", {}), ("Mod", dict(fmod=1))):
        g.result(op, whole, divisor, kind=INT64, **options)
    g.save_run()


def activations():
    g = Graph("activations", 24)
    x = g.input(value=np.float32([-3000, -25, -19, -2.5, -0.25, 0, 0.5, 1.5, 19, 25, 3000]))
    for op in ("Mish", "Softsign", "HardSwish", "Selu", "Sign", "Tan"):
        g.result(op, x)
    g.result("Celu", x, alpha=0.5)
    g.result("Swish", x, alpha=1.702)
    y = g.input(2, 4, 2, 2)
    g.result("Swish", y, alpha=0.25)
    g.result("LpNormalization", y, axis=1)
    g.result("LpNormalization", y, p=1)
    g.result("LRN", y, size=3, alpha=2.0, beta=0.5)
    g.result("Pow", g.node("Abs", y), np.float32([[[0.5, 2]], [[1, 3]], [[2, 2]], [[4, 0]]]))
    g.save_run()


def einsums():
    g = Graph("einsums")
    x, y, cube = g.input(2, 3, 4), g.input(2, 4, 1), g.input(3, 2, 3)
    g.result("Einsum", x, y, equation="bij, bjk -> kib")
    g.result("Einsum", x, g.random(1, 4, 2), equation="...ij,...jk")
    g.result("Einsum", x, g.random(2), equation="bij,a")
    g.result("Einsum", cube, x, g.random(4, 5), equation="ibi,bij,jk->kb")
    g.result("Einsum", x, y, equation="bij,cjk->c")
    g.result("Einsum", x, x, equation="...j,...j->...")
    g.save_run()


def resizes():
    g = Graph("resizes", 19)
    x = g.input(1, 2, 4, 5)
    for mode in ("nearest", "linear", "cubic"):
        for mapping in ("half_pixel_symmetric", "pytorch_half_pixel", "asymmetric"):
            options = dict(mode=mode, coordinate_transformation_mode=mapping)
            g.result("Resize", x, None, np.float32([1, 1, 0.6, 1.7]), **options)
    for mode in ("linear", "cubic"):
        g.result("Resize", x, None, None, [1, 2, 3, 2], mode=mode, antialias=1, exclude_outside=1)
    for policy in ("not_larger", "not_smaller"):
        g.result("Resize", x, None, None, [7, 3], axes=[3, 2], keep_aspect_ratio_policy=policy)
    ties = dict(coordinate_transformation_mode="asymmetric", nearest_mode="round_prefer_ceil")
    g.result("Resize", g.input(1, 1, 2, 7), None, None, [1, 1, 2, 2], **ties)
    g.save_run()

    g = Graph("resizes_of_opset_10", 10)
    x = g.input(1, 1, 3, 5)
    for mode in ("nearest", "linear"):
        g.result("Resize", x, np.float32([1, 1, 2.5, 0.7]), mode=mode)
    g.save_run()

    g = Graph("upsample", 7)
    g.result("Upsample", g.input(1, 1, 2, 3), scales=[1.0, 1.0, 2.0, 1.5], mode="linear")
    g.save_run()


def volumes():
    g = Graph("volumes", 19)
    x = g.input(2, 4, 3, 2, 3)
    window = dict(strides=[2, 1, 2], pads=[2, 0, 1, 1, 1, 0], dilations=[2, 1, 1])
    g.result("Conv", x, g.random(2, 2, 3, 2, 2), g.random(2), group=2, **window)
    extra = dict(group=2, output_padding=[1, 0, 1])
    g.result("ConvTranspose", x, g.random(4, 1, 3, 2, 2), g.random(2), **extra, **window)
    for op in ("MaxPool", "AveragePool"):
        g.result(op, x, kernel_shape=[2, 2, 2], strides=[2, 1, 2], pads=[1, 0, 0] * 2, ceil_mode=1)
    g.save_run()


def recurrent():
    g = Graph("recurrent", 14)
    x, lengths = g.input(3, 2, 2), g.input(value=np.int32([2, 3]))
    for op, gates, count, extra, options in (
        ("LSTM", 4, 2, [g.random(2, 2, 3), g.random(2, 9)], dict(direction="bidirectional")),
        ("GRU", 3, 1, [], dict(direction="reverse")),
        ("RNN", 1, 2, [], dict(direction="bidirectional", activations=["Relu", "Sigmoid"])),
    ):
        weights = [g.random(count, 3 * gates, size) for size in (2, 3)]
        inputs = [x, *weights, g.random(count, 6 * gates), lengths, g.random(count, 2, 3), *extra]
        g.output(*g.node(op, *inputs, outputs=2 + bool(extra), hidden_size=3, **options))
    g.save_run()


def write_all():
    masks()
    shape_arithmetic()
    picks()
    activations()
    einsums()
    resizes()
    volumes()
    recurrent()

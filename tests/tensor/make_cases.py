"""Writes inputs for the tensor operations, and PyTorch's results and gradients, as JSON."""

import json
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F

torch.manual_seed(0)
cases = []


def real(*shape):
    """Multiples of 1/8, which fixed point holds exactly and which often tie."""
    return torch.randint(-24, 25, shape).double() / 8


def integer(*shape):
    return torch.randint(-9, 10, shape)


def boolean(*shape):
    return torch.randint(0, 2, shape).bool()


def describe(tensor):
    kind = {torch.float64: "real", torch.int64: "integer", torch.bool: "boolean"}[tensor.dtype]
    values = [round(value, 8) for value in tensor.double().flatten().tolist()]
    values = [int(value) if value == int(value) else value for value in values]
    return {"type": kind, "shape": list(tensor.shape), "values": values}


def gradients(inputs, function):
    """Of a weighted sum of the results; test_against_pytorch.c has the same weights."""
    leaves = [x.clone().requires_grad_(x.is_floating_point()) for x in inputs]
    result = function(*leaves)
    if not result.requires_grad:
        return []
    weights = (torch.arange(result.numel()) * 7 % 11 - 5) / 4
    (result.flatten() * weights).sum().backward()
    return [None if x.grad is None else describe(x.grad) for x in leaves]


def case(op, inputs, function, untied=None, **settings):
    """`untied` is an equal function whose gradient goes to the first of tied values."""
    inputs = inputs if isinstance(inputs, list) else [inputs]
    cases.append(
        {
            "op": op,
            **settings,
            "inputs": list(map(describe, inputs)),
            "expected": describe(function(*inputs)),
            "gradients": gradients(inputs, untied or function),
        }
    )


UNTIED = {
    "maximum": lambda a, b: torch.where(b > a, b, a),
    "minimum": lambda a, b: torch.where(b < a, b, a),
}


def first_maximum(x, axes, keep):
    for axis in sorted(axes or range(x.dim()), reverse=True):
        x = x.max(axis, bool(keep)).values
    return x


def elementwise():
    for op in "add sub mul lt le gt ge eq ne maximum minimum".split():
        function = getattr(torch, op)
        case(op, [real(3, 1, 7), real(4, 7)], function, UNTIED.get(op))
        case(op, [integer(13), integer(13)], function)
        case(op, [integer(2, 5), real(5).round()], function, UNTIED.get(op))
        case(op, [real(0, 3), real()], function)
    case("mul", [boolean(9), real(9)], torch.mul)
    case("mul", [boolean(9), boolean(9)], torch.mul)
    case("maximum", [boolean(9), boolean(9)], torch.maximum)
    case("neg", real(5), torch.neg)
    case("relu", real(2, 65), torch.relu)
    case("relu", integer(9), torch.relu)
    case("where", [boolean(3, 5), real(3, 5), real(5)], torch.where)
    case("where", [boolean(3, 1), integer(3, 5), integer()], torch.where)
    for low, high in [(0, 6), (-1.5, 0.25), (-1e38, 1), (-1, 1e38), (2, 1), (-3e9, 3e9)]:
        case("clip", real(33), lambda x, a=low, b=high: x.clamp(a, b), low=low, high=high)
    case("clip", integer(9), lambda x: x.double().clamp(-2.5, 3), low=-2.5, high=3)


def reductions():
    for op, function in [("sum", torch.sum), ("mean", torch.mean), ("max", torch.amax)]:
        for axes, keep in [([], 0), ([1], 1), ([-1], 0), ([0, 2], 0), ([1, 2], 1)]:
            case(
                op,
                real(3, 5, 7),
                lambda x, f=function, a=axes, k=keep: f(x, a, bool(k)),
                (lambda x, a=axes, k=keep: first_maximum(x, a, k)) if op == "max" else None,
                axes=axes,
                keep=keep,
            )
        case(op, real(), function, axes=[])
    case("sum", boolean(4, 9), lambda x: x.sum(1), axes=[1])
    case("sum", real(2, 0), lambda x: x.sum(1), axes=[1])
    case("mean", integer(4, 3), lambda x: x.double().mean(1), axes=[1])
    for shape, axis in [((6, 11), 1), ((5, 4, 2), 0), ((3, 1), -1), ((0, 3), 1)]:
        case("argmax", real(*shape).round(), lambda x, a=axis: x.argmax(a), axis=axis)


def shapes():
    case("reshape", real(2, 6), lambda x: x.reshape(3, -1, 2), axes=[3, -1, 2])
    case("flatten", real(2, 3, 2), lambda x: x.flatten(1), axis=1)
    case("squeeze", real(2, 1, 3), lambda x: x.squeeze(-2), axis=-2)
    case("unsqueeze", real(2, 3), lambda x: x.unsqueeze(-1), axis=-1)
    case("transpose", real(2, 3, 9), lambda x: x.transpose(0, -1), axes=[0, -1])
    case("permute", real(2, 3, 4), lambda x: x.permute(1, 2, 0), axes=[1, 2, 0])
    case("broadcast", real(3, 1), lambda x: x.expand(2, 3, 9), axes=[2, 3, 9])
    for bounds in [(1, 99, 2), (-4, -1, 1), (5, 2, 1), (99, -99, -1), (7, 1, -3)]:
        picked = list(range(19))[slice(*bounds)]
        case("slice", real(2, 19), lambda x, p=picked: x[:, p], axis=1, axes=list(bounds))
    case("take", real(3, 4), lambda x: x[:, [0, 0, -1]], axis=1, axes=[0, 0, -1])
    case("take", real(3, 9), lambda x: x[[2, 0]], axis=0, axes=[2, 0])
    case("concat", [real(2, 3), real(2, 0), real(2, 9)], lambda *x: torch.cat(x, 1), axis=-1)
    case("concat", [integer(1, 3), real(2, 3)], lambda *x: torch.cat(x), axis=0)
    case("pad", real(2, 3), lambda x: F.pad(x, (0, 0, 1, 2)), axis=0, axes=[1, 2])
    case(
        "pad",
        [real(2, 3), real()],
        lambda x, v: torch.cat([v.expand(2, 2), x], 1),
        axis=1,
        axes=[2, 0],
    )


def products():
    for a, b in [
        ((3, 5), (5, 4)),
        ((5,), (5,)),
        ((5,), (2, 5, 3)),
        ((2, 3, 5), (5,)),
        ((2, 3, 5), (5, 2)),
        ((3, 5), (2, 5, 2)),
        ((2, 1, 2, 3), (3, 3, 2)),
        ((2, 0), (0, 3)),
        ((0, 2), (2, 3)),
    ]:
        case("matmul", [real(*a), real(*b)], torch.matmul)
    case("matmul", [integer(3, 4), integer(4, 2)], torch.matmul)
    for a, b in [((4, 3), (2, 4)), ((2, 3, 3), (2, 3, 3)), ((2, 4, 3), (5, 4)), ((4, 1), (1, 4))]:
        case("matmul_transposed", [real(*a), real(*b)], lambda x, y: x.mT @ y.mT)
    case("linear", [real(2, 3, 5), real(4, 5), real(4)], F.linear)
    case("linear", [real(5), real(4, 5)], F.linear)


def convolutions():
    for x, w, options in [
        ((2, 2, 5, 6), (3, 2, 3, 3), {"padding": [1, 1]}),
        ((1, 4, 7, 6), (6, 2, 2, 3), {"stride": [2, 1], "dilation": [2, 1], "groups": 2}),
        ((1, 3, 5, 5), (3, 1, 3, 3), {"stride": [2, 2], "padding": [1, 2], "groups": 3}),
        ((2, 2, 11), (4, 1, 3), {"stride": [2], "padding": [2], "dilation": [3], "groups": 2}),
        ((0, 1, 3, 3), (2, 1, 1, 1), {}),
    ]:
        conv = F.conv2d if len(x) == 4 else F.conv1d
        case(
            "conv",
            [real(*x), real(*w), real(w[0])],
            lambda *t, f=conv, o=options: f(*t, **o),
            **options,
        )
    case(
        "conv",
        [real(1, 1, 4, 4), real(1, 1, 2, 2)],
        lambda x, w: F.conv2d(F.pad(x, (1, 0, 0, 1)), w),
        padding=[0, 1],
        extra_padding=[1, -1],
    )
    for x, w, options in [
        ((1, 2, 3, 3), (2, 3, 2, 2), {"stride": [2, 2]}),
        (
            (2, 4, 3, 2),
            (4, 1, 3, 2),
            {
                "stride": [2, 3],
                "padding": [1, 0],
                "output_padding": [1, 2],
                "dilation": [1, 2],
                "groups": 2,
            },
        ),
        ((1, 2, 5), (2, 2, 3), {"stride": [3], "padding": [1]}),
    ]:
        conv = F.conv_transpose2d if len(x) == 4 else F.conv_transpose1d
        bias = real(w[1] * options.get("groups", 1))
        case(
            "conv_transpose",
            [real(*x), real(*w), bias],
            lambda *t, f=conv, o=options: f(*t, **o),
            **options,
        )


def pools():
    for shape, kernel, options in [
        ((1, 2, 5, 6), [2, 2], {}),
        ((2, 1, 7, 6), [3, 3], {"stride": [2, 2], "padding": [1, 1]}),
        ((1, 1, 6, 5), [3, 2], {"stride": [2, 2], "padding": [1, 1], "ceil_mode": True}),
        ((1, 1, 2, 2), [3, 3], {"stride": [2, 2], "ceil_mode": True}),
        ((1, 2, 12), [5], {"stride": [3], "padding": [2]}),
    ]:
        top, mean = (
            (F.max_pool2d, F.avg_pool2d) if len(kernel) == 2 else (F.max_pool1d, F.avg_pool1d)
        )
        settings = {"kernel": kernel, **options}
        x = real(*shape)
        case("max_pool", x - 3, lambda x, f=top, k=kernel, o=options: f(x, k, **o), **settings)
        case(
            "relu_max_pool",
            x - 2,
            lambda x, f=top, k=kernel, o=options: f(x.relu(), k, **o),
            **settings,
        )
        for exclude in (False, True):
            extra = {**options, "count_include_pad": not exclude}
            case(
                "avg_pool",
                x,
                lambda x, f=mean, k=kernel, o=extra: f(x, k, **o),
                exclude_padding=exclude,
                **settings,
            )
    dilated = {"stride": [1, 2], "padding": [1, 1], "dilation": [2, 3]}
    case(
        "max_pool",
        real(1, 1, 6, 9) - 3,
        lambda x: F.max_pool2d(x, [2, 3], **dilated),
        kernel=[2, 3],
        **dilated,
    )


def constant(function):
    return lambda *inputs: function(*inputs).detach()


def rounding():
    halves = torch.arange(-7, 8).double() / 2
    case("abs", torch.cat([real(8), torch.zeros(1)]), torch.abs)
    case("abs", integer(9), torch.abs)
    for op in "sign floor ceil round".split():
        case(op, torch.cat([real(9), halves]), constant(getattr(torch, op)))
        case(op, integer(5), getattr(torch, op))
    case("cast", torch.cat([real(9), halves]), lambda x: x.long(), to=1)
    case("cast", halves, lambda x: x.bool(), to=2)
    case("cast", boolean(5), lambda x: x.double(), to=0)
    for op, function in [
        ("floor_divide", constant(torch.floor_divide)),
        ("remainder", torch.remainder),
    ]:
        for x, by in [(integer(3, 3), [3, -4, 1]), (real(3, 3), [2, -0.75, 0.5])]:
            case(op, x, lambda x, f=function, b=by: f(x, torch.tensor(b)), divisor=by)
    case("remainder", integer(5), lambda x: x.double() % 2.5, divisor=[2.5])


def logic():
    for op in "logical_and logical_or logical_xor".split():
        case(op, [boolean(2, 7), boolean(7)], getattr(torch, op))
        case(op, [integer(7) // 5, real(7).round()], getattr(torch, op))
    case("logical_not", integer(7) // 5, torch.logical_not)


def scans():
    case("min", real(3, 5), torch.amin, lambda x: -first_maximum(-x, [], 0), axes=[])
    case("min", boolean(9, 2), lambda x: x.amin(1, True), axes=[1], keep=1)
    case("argmin", real(4, 5).round(), lambda x: x.argmin(1), axis=1)
    case("prod", real(5, 3).round(), lambda x: x.prod(0), axes=[0])
    case("prod", (real(2, 3) * 4).round() / 4, lambda x: x.prod(1, True), axes=[-1], keep=1)
    case("prod", integer(2, 3), torch.prod, axes=[])
    case("prod", real(2, 0), constant(lambda x: x.prod(1)), axes=[1])
    for x, axis in [(real(2, 11), -1), (real(4, 3), 0), (boolean(1), 0), (integer(2, 0), 1)]:
        case("cumsum", x, lambda x, a=axis: x.cumsum(a), axis=axis)


def rearrangements():
    case("flip", real(2, 3, 2), lambda x: x.flip(1), axis=1)
    case("flip", integer(0), lambda x: x.flip(0), axis=0)
    for shift in (2, -6, 5):
        case("roll", real(2, 5), lambda x, s=shift: x.roll(s, 1), axis=1, axes=[shift])
    for border, mode in enumerate(["reflect", "replicate", "circular"]):
        for x, before, after in [(real(2, 4), 2, 3), (real(2, 3), 7, 0), (real(2, 1), 1, 2)]:
            numpy_mode = {"replicate": "edge", "circular": "wrap"}.get(mode, mode)
            picked = np.pad(np.arange(x.shape[1]), (before, after), numpy_mode).tolist()
            if before < x.shape[1]:
                assert torch.equal(x[:, picked], F.pad(x, (before, after), mode))
            case("pad_border", x, lambda x, p=picked: x[:, p], axes=[before, after, border], axis=1)
    case("unfold", real(2, 7, 2), lambda x: x.unfold(1, 3, 2), axis=1, axes=[3, 2])
    case("unfold", real(6), lambda x: x.unfold(0, 2, 3), axis=-1, axes=[2, 3])


def scatter_in_order(x, axis, index, source):
    """PyTorch's own gradient also reaches values that a later one overwrites."""
    for j in range(index.shape[axis]):
        x = x.scatter(axis, index.narrow(axis, j, 1), source.narrow(axis, j, 1))
    return x


def indexing():
    def indexed(op, function, x, axis, index, *source):
        length = x.shape[axis]
        case(op, [x, index, *source], lambda x, i, *s: function(x, axis, i % length, *s), axis=axis)

    for shape, axis, index in [
        ((2, 4, 2), 1, torch.randint(-4, 4, (2, 5, 2))),
        ((3, 4), 0, torch.randint(-3, 3, (4, 2))),
        ((4, 3), -1, torch.randint(0, 3, (2, 4)).repeat(2, 1)),
        ((19,), 0, torch.tensor([18, 0, -19, 7])),
        ((2, 3), 1, torch.zeros(2, 0).long()),
    ]:
        wrap = constant if index.numel() == 0 else lambda f: f
        indexed("gather", wrap(torch.gather), real(*shape), axis, index)
        for op, function in [("scatter", scatter_in_order), ("scatter_add", torch.scatter_add)]:
            indexed(op, wrap(function), real(*shape), axis, index, real(*index.shape))
    index = torch.tensor([[2, 0], [1, 1]])
    indexed("gather", torch.gather, boolean(2, 3), 1, index)
    indexed("scatter", torch.scatter, boolean(2, 3), 1, index, boolean(2, 2))
    indexed("scatter_add", torch.scatter_add, integer(2, 3), 1, index, integer(3, 3))
    indexed(
        "scatter",
        lambda x, a, i, v: scatter_in_order(x, a, i, v.expand(2, 2)),
        real(2, 3),
        1,
        index,
        real(),
    )
    index = torch.tensor([2, 0, -1, 2])
    indexed("index_select", torch.index_select, real(2, 3, 2), 1, index)
    indexed("index_select", torch.index_select, integer(3, 2), 0, index)
    indexed("index_add", torch.index_add, real(2, 3, 2), 1, index, real(2, 4, 2))
    indexed("index_add", torch.index_add, integer(2, 5), -1, index, integer(2, 4))


def bitwise():
    for op in "bitwise_and bitwise_or bitwise_xor".split():
        case(op, [integer(2, 1), integer(3)], getattr(torch, op))
        case(op, [boolean(5), boolean(5)], getattr(torch, op))
    case("bitwise_and", [integer(0), integer()], torch.bitwise_and)
    case("bitwise_not", boolean(3), torch.bitwise_not)


def similarity():
    case("cosine_similarity", [real(2, 5), real(5)], F.cosine_similarity, axis=1)


def write(name, families):
    cases.clear()
    for family in families:
        family()
    lines = ",\n".join(json.dumps(entry, separators=(",", ":")) for entry in cases)
    Path(__file__).with_name(name).write_text(f"[\n{lines}\n]\n")


if __name__ == "__main__":
    write("cases.json", [elementwise, reductions, shapes, products, convolutions, pools])
    write(
        "derived_cases.json",
        [rounding, logic, scans, rearrangements, indexing, bitwise, similarity],
    )

"""Graphs built by hand, for the forms of each operator that the exporters do not write."""

import ml_dtypes
import numpy as np
from fixture_builder import Graph

from onnx import StringStringEntryProto, TensorProto, helper, numpy_helper

INT64, FLOAT, BOOL = TensorProto.INT64, TensorProto.FLOAT, TensorProto.BOOL
FAR = 2**63 - 1


def cases():
    g = Graph("grouped_by_hand")
    x = g.input(value=np.float32([1, 2, 3, 4]).reshape(1, 2, 1, 2))
    g.result("Conv", x, np.float32([10, 100]).reshape(2, 1, 1, 1), group=2)
    assert g.save_run()[0].ravel().tolist() == [10, 20, 300, 400]

    g = Graph("identity_square_two_outputs")
    weight = g.node("Identity", g.node("Identity", g.random(4, 3)))
    h = g.node("MatMul", g.input(2, 4), weight)
    g.output(g.node("Mul", h, h), h)
    g.save_run()

    g = Graph("passed_through")
    x, weight = g.input(2, 3), g.store(g.random(3))
    h = g.node("Add", x, weight)
    g.output(*(g.node("Identity", value) for value in (x, weight, h, h)))
    g.result("Shape", x, kind=INT64)
    g.proto.input.append(helper.make_tensor_value_info(weight, FLOAT, [3]))
    g.save_run()

    for opset in (11, 13, 17):
        g = Graph(f"dropout_{opset}", opset)
        h = g.node("MatMul", g.input(2, 4), g.random(4, 3))
        if opset == 11:
            g.output(g.node("Dropout", h, ratio=0.3, outputs=2)[0])
        else:
            g.output(g.node("Dropout", h, np.float32(0.3), np.bool_(False), outputs=2)[0])
        g.result("Dropout", h)
        g.save_run()

    for opset in (11, 13, 18):
        g = Graph(f"split_{opset}", opset)
        x = g.input(4, 7)
        if opset == 11:
            g.output(*g.node("Split", x, axis=-1, split=[2, 5], outputs=2))
        else:
            g.output(*g.node("Split", x, [2, 0, 5], axis=-1, outputs=3)[::2])
        if opset == 18:
            g.output(*g.node("Split", x, axis=1, num_outputs=3, outputs=3))
        else:
            g.output(*g.node("Split", x, outputs=2))
        g.save_run()


def windows():
    g = Graph("convolutions")
    x, line = g.input(2, 4, 6, 5), g.input(1, 2, 9)
    for options in (
        dict(pads=[0, 1, 2, 0], strides=[2, 1]),
        dict(pads=[2, 2, 0, 1], dilations=[2, 1], kernel_shape=[3, 2]),
        dict(auto_pad="SAME_UPPER", strides=[2, 2]),
        dict(auto_pad="SAME_LOWER", strides=[2, 2]),
        dict(auto_pad="VALID", strides=[2, 3]),
    ):
        g.result("Conv", x, g.random(2, 2, 3, 2), g.random(2), group=2, **options)
    g.result("Conv", x, g.random(2, 4, 1, 1), auto_pad="SAME_UPPER", strides=[2, 2])
    g.result("Conv", line, g.random(3, 2, 4), pads=[3, 0], strides=[2])
    g.result("Conv", line, g.node("Slice", line, [0], [3], [2]))
    g.save_run()

    g = Graph("transposed_convolutions")
    x, line = g.input(1, 4, 3, 2), g.input(2, 2, 4)
    for options in (
        dict(strides=[2, 3], output_padding=[1, 2], pads=[0, 1, 2, 0]),
        dict(dilations=[2, 1], pads=[1, 0, 0, 1]),
        dict(strides=[2, 2], auto_pad="SAME_UPPER"),
        dict(strides=[2, 2], auto_pad="SAME_LOWER"),
        dict(strides=[2, 2], output_shape=[6, 4]),
        dict(strides=[3, 2], output_shape=[10, 6]),
    ):
        g.result("ConvTranspose", x, g.random(4, 1, 3, 3), g.random(2), group=2, **options)
    g.result("ConvTranspose", line, g.random(2, 3, 2), strides=[3])
    g.save_run()

    g = Graph("pools", 19)
    x, line = g.input(1, 2, 7, 6), g.input(2, 1, 8)
    for options in (
        dict(kernel_shape=[3, 2]),
        dict(kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1], ceil_mode=1),
        dict(kernel_shape=[2, 2], strides=[2, 2], pads=[1, 1, 1, 1], ceil_mode=1),
        dict(kernel_shape=[3, 3], strides=[2, 2], pads=[0, 2, 2, 1]),
        dict(kernel_shape=[2, 2], strides=[2, 1], dilations=[2, 3], pads=[1, 0, 1, 1]),
        dict(kernel_shape=[2, 3], strides=[2, 2], auto_pad="SAME_UPPER"),
        dict(kernel_shape=[2, 3], strides=[2, 2], auto_pad="SAME_LOWER"),
        dict(kernel_shape=[2, 3], strides=[2, 2], auto_pad="VALID"),
    ):
        g.result("MaxPool", x, **options)
        g.result("AveragePool", x, **options)
        g.result("AveragePool", x, count_include_pad=1, **options)
    g.output(g.node("MaxPool", line, kernel_shape=[3], strides=[2], ceil_mode=1, outputs=2)[0])
    g.result("AveragePool", line, kernel_shape=[3], pads=[1, 0])
    g.result("GlobalAveragePool", x)
    g.result("GlobalMaxPool", g.node("Mul", x, g.random(2, 1, 1)))
    g.save_run()


def batch_norms():
    g = Graph("batch_norm_folded", 15)
    x, rows = g.input(2, 4, 3, 3), g.input(3, 4)
    kernel, bias = g.store(g.random(6, 2, 2, 2)), g.store(g.random(6))
    g.output(g.batch_norm(g.node("Conv", x, kernel, bias, group=2), 6, epsilon=0.25))
    g.output(g.batch_norm(g.node("Identity", g.node("Conv", x, kernel, group=2)), 6))
    g.result("Conv", x, kernel, bias, group=2)
    g.output(g.batch_norm(g.node("ConvTranspose", x, g.random(4, 3, 2, 1), bias, group=2), 6))
    g.output(g.batch_norm(g.node("Gemm", rows, g.random(4, 4), alpha=0.5, beta=3.0), 4))
    for c in (g.random(5), g.random(1, 5), g.random(1)):
        layer = g.node("Gemm", rows, g.random(5, 4), c, transB=1, alpha=-1.5, beta=2.0)
        g.output(g.batch_norm(layer, 5))
    g.save_run()

    g = Graph("batch_norm_alone", 15)
    x, rows = g.input(2, 3, 2, 2), g.input(3, 3)
    read_twice = g.node("Conv", x, g.random(2, 3, 1, 1))
    g.result("Add", g.batch_norm(read_twice, 2), read_twice)
    also_an_output = g.node("Conv", x, g.random(2, 3, 1, 1))
    g.output(also_an_output, g.batch_norm(also_an_output, 2))
    g.output(g.batch_norm(g.batch_norm(g.node("Conv", x, g.random(2, 3, 1, 1)), 2), 2))
    g.output(g.batch_norm(x, 3), g.batch_norm(g.node("Relu", rows), 3))
    g.output(g.batch_norm(g.node("Gemm", rows, g.random(3, 3), g.random(3, 1)), 3))
    g.output(g.batch_norm(g.node("Gemm", rows, rows), 3))
    g.save_run()


def arithmetic():
    g = Graph("arithmetic")
    x, y = g.input(2, 3, 4), g.input(3, 1)
    for op in ("Add", "Sub", "Mul"):
        g.result(op, x, y)
        g.result(op, g.random(4), x)
    g.result("Neg", x)
    g.result("Div", g.node("Sub", x, g.random(3, 1)), g.random(3, 1, low=0.2, high=0.3))
    g.result("Div", x, g.node("Cast", g.node("Size", y), to=FLOAT))
    g.result("Clip", x, np.float32(-0.5), np.float32(1))
    g.result("Clip", x, None, np.float32(0.25))
    g.result("Clip", x, np.float32(0), np.finfo(np.float32).max)
    is_zero = g.node("Equal", g.node("Relu", x), np.float32(0))
    g.output(is_zero, kind=BOOL)
    g.result("Where", is_zero, y, g.random(4))
    g.result("Cast", is_zero, to=FLOAT)
    g.result("Cast", is_zero, to=INT64, kind=INT64)
    g.result("Cast", g.node("Relu", x), to=BOOL, kind=BOOL)
    g.save_run()

    g = Graph("large_divisors")
    divisors = np.float32([255, -5e4, 3e6, 0.003])
    g.result("Div", g.input(value=np.round(g.random(3, 4) * divisors * 1024) / 256), divisors)
    g.save_run()

    g = Graph("products")
    a, b, batch = g.input(3, 4), g.input(4, 3), g.input(2, 1, 3, 4)
    g.result("Gemm", a, g.random(4, 2))
    g.result("Gemm", b, g.random(2, 4), g.random(3, 1), transA=1, transB=1, alpha=0.3, beta=-2.0)
    g.result("Gemm", a, b, g.node("MatMul", a, b), alpha=0.25, beta=0.5)
    g.result("MatMul", batch, g.random(3, 4, 2))
    g.result("MatMul", g.random(3), batch)
    g.result("MatMul", a, g.node("Transpose", g.node("Mul", g.random(2, 4), g.random(4))))
    g.save_run()

    g = Graph("integers")
    counts = g.input(value=np.int64([[3, -7, 12], [0, 5, -1]]))
    flags = g.input(value=np.bool_([True, False, True]))
    pixels = g.input(value=np.uint8([0, 128, 255]))
    g.result("Add", g.node("Mul", counts, [2, -3, 1000]), counts, kind=INT64)
    g.result("Where", flags, counts, np.int64(9), kind=INT64)
    g.result("Where", np.bool_([False, True, True]), counts, np.int64(-4), kind=INT64)
    g.result("Clip", counts, np.int64(-2), np.int64(4), kind=INT64)
    g.result("Div", g.node("Cast", pixels, to=FLOAT), np.float32(255))
    g.save_run()

    for opset in (11, 18):
        g = Graph(f"reductions_{opset}", opset)
        x = g.input(2, 3, 4)
        for op in ("ReduceMean", "ReduceSum", "ReduceMax"):
            g.result(op, x)
            if opset == 11:
                g.result(op, x, axes=[-1, 0], keepdims=0)
            else:
                g.result(op, x, [1])
                g.result(op, x, np.int64([]), noop_with_empty_axes=1)
        ties = g.node("Relu", g.node("Sub", x, np.float32(1)))
        g.result("ArgMax", ties, kind=INT64)
        if opset == 18:
            g.result("ArgMax", ties, axis=-1, keepdims=0, select_last_index=1, kind=INT64)
        g.save_run()


def layouts():
    g = Graph("pads", 19)
    x = g.input(3, 4)
    for mode in ("constant", "reflect", "edge", "wrap"):
        g.result("Pad", x, [1, 2, 2, 3], mode=mode)
        g.result("Pad", x, [-1, 2], None, [-1], mode=mode)
    g.result("Pad", x, [1, -1, -2, 2], np.float32(1.75))
    g.save_run()

    g = Graph("attributes_of_opset_9", 9)
    x = g.input(3, 1, 4)
    g.result("Pad", x, pads=[0, 1, 0, 1, 0, 2], value=-2.5)
    g.result("Slice", x, starts=[1, -3], ends=[100, -1], axes=[0, 2])
    g.result("Clip", x, min=-0.5)
    g.result("Unsqueeze", g.node("Squeeze", x, axes=[1]), axes=[3, 0])
    g.save_run()

    g = Graph("layouts")
    x = g.input(2, 3, 1, 4)
    g.result("Reshape", x, [0, -1, 2])
    for axis in (0, -1, 4):
        g.result("Flatten", x, axis=axis)
    g.result("Transpose", x)
    g.result("Transpose", x, perm=[1, 3, 0, 2])
    g.result("Unsqueeze", g.node("Squeeze", x), [-1, 1])
    g.result("Expand", x, [1, 1, 1, 2, 1])
    g.result("Slice", x, [-1, 1], [-FAR, FAR], [3, 1], [-2, 1])
    g.result("Slice", x, [-9], [-FAR], [1], [-1])
    g.result("Slice", x, [1], [FAR], [-1], [FAR - 1])
    g.result("Gather", x, [[0, -1], [2, 2]], axis=-1)
    g.result("Gather", x, np.int32(1), axis=1)
    nothing = g.node("Slice", x, [2], [1], [1])
    g.result("Concat", x, nothing, g.random(2, 1, 1, 4), axis=-3)
    g.save_run()

    g = Graph("shape_arithmetic")
    x = g.input(3, 4, 6, declared=["batch", 4, None])
    shape = g.node("Shape", x)
    batch, rest = g.node("Split", shape, [1, 2], outputs=2)
    width = g.node("Gather", rest, np.int64(-1))
    scaled = g.node("Mul", g.node("Cast", width, to=FLOAT), np.float32(0.4))
    two = g.node("Unsqueeze", g.node("Cast", scaled, to=INT64), [0])
    one = g.node("Mod", g.node("Neg", batch), two)
    three = g.node("Div", g.node("Add", g.node("Shape", x, start=-1), one), two)
    g.result("Reshape", x, g.node("Concat", batch, two, three, g.node("Neg", one), axis=0))
    grid = g.node("Expand", g.node("Reshape", rest, [2, 1]), [2, 2])
    grid = g.node("Concat", g.node("Transpose", g.node("Sub", grid, [4, 3])), [[2], [5]], axis=1)
    g.result("Gather", x, g.node("Slice", grid, [-1], [-FAR], [1], [-1]), axis=2)
    fill = numpy_helper.from_array(np.float32([1.5]))
    g.result("Add", x, g.node("ConstantOfShape", rest, value=fill))
    g.result("Add", x, g.node("ConstantOfShape", shape))
    g.save_run()


def storage():
    g = Graph("element_types")
    x = g.input(4)
    reals, signed, unsigned = [0.375, -1.5, 3e-5, 20.0], [-100, 3, 0, 127], [200, 3, 0, 1]
    for dtypes, values in (
        ((np.float32, np.float64, np.float16, ml_dtypes.bfloat16), reals),
        ((np.int8, np.int16, np.int32, np.int64), signed),
        ((np.uint8, np.uint16, np.uint32, np.uint64, np.bool_), unsigned),
    ):
        for dtype in dtypes:
            array = np.array(values).astype(dtype)
            typed = helper.make_tensor("", helper.np_dtype_to_tensor_dtype(array.dtype), [4], array)
            assert not typed.raw_data
            for tensor in (array, typed):
                g.result("Add", x, g.node("Cast", tensor, to=FLOAT))
    g.result("Add", x, g.node("Constant", value_float=0.5))
    g.result("Add", x, g.node("Constant", value_floats=reals))
    g.result("Gather", x, g.node("Constant", value_int=2))
    g.result("Gather", x, g.node("Constant", value_ints=[3, 0]))
    g.save_run()


def secrecy():
    """One structure, with nothing else in common."""
    for name in ("first", "second"):
        g = Graph(name, 10)
        number = float(g.random(1, low=0.1, high=0.9)[0])
        h = g.node("Pad", g.input(1, 2, 4, 4), pads=[0, 0, 1, 1, 0, 0, 1, 1], value=number)
        h = g.batch_norm(g.node("Conv", h, g.random(3, 2, 3, 3)), 3, epsilon=number / 8)
        h = g.batch_norm(g.node("Dropout", g.node("Relu", h), ratio=number), 3)
        h = g.node("Div", h, g.node("Constant", value=numpy_helper.from_array(g.random(1) + 2)))
        fill = numpy_helper.from_array(g.random(1))
        h = g.node("Add", h, g.node("ConstantOfShape", g.node("Shape", h), value=fill))
        h = g.node("Add", h, g.node("Cast", g.rng.integers(2**20, 2**21, 4), to=FLOAT))
        g.result("Reshape", h, [1, -1])
        mark = f"confidential {name}"
        for part in (g.proto, *g.proto.node, *g.proto.initializer, *g.proto.input):
            part.doc_string = mark
            part.metadata_props.append(StringStringEntryProto(key="note", value=mark))
        g.proto.name = mark
        g.save("secrecy", producer_name=mark, doc_string=mark)

    g = Graph("tied")
    weight = g.store(g.random(1))
    g.result("Concat", g.node("Identity", weight), weight, weight, axis=0)
    g.save("secrecy")

    g = Graph("exceptions")
    x, bound = g.input(2, 4), g.store(np.float32(0.5), "bound")
    h = g.node("Add", g.node("Clip", x, bound), bound)
    h = g.node("Add", h, g.node("Cast", g.store([1, 2, 3, 4], "counts"), to=FLOAT))
    h = g.node("Pad", h, g.store([0, 1, 0, 1], "pads"), g.store(np.float32(7), "fill"))
    g.result("Reshape", h, g.node("Mul", g.store([2, 3], "half"), g.store([2, 1], "by")))
    g.node("Reshape", h, g.store([12], "unused"))
    g.save("secrecy")


def write_all():
    for write in (cases, windows, batch_norms, arithmetic, layouts, storage, secrecy):
        write()

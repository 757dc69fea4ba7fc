#include "src/tensor/nodes.h"
#include "src/tensor/window.h"
#include "tacit/layers.h"

static bool channels_fit(tacit_shape x, tacit_shape weight, int64_t groups, bool transposed) {
    bool has_taps = shape_count_between(&weight, FIRST_SPATIAL_AXIS, weight.rank) > 0;
    if (weight.rank != x.rank || !has_taps || groups < 1 || weight.dims[0] % groups != 0 ||
        x.dims[1] % groups != 0) {
        return false;
    }
    return transposed ? x.dims[1] == weight.dims[0] : x.dims[1] / groups == weight.dims[1];
}

static int64_t transposed_length(recorder *r, window_axis axis, int64_t length, int64_t extra) {
    int64_t result =
        (length - 1) * axis.stride + window_reach(axis) - axis.before - axis.after + extra;
    if (length < 1 || result < 1) {
        refuse(r, TACIT_INVALID, "the padding leaves no output");
    }
    return result;
}

/* A transposed convolution is the input gradient of the convolution that goes the other way. */
static graph_node *convolve(recorder *r, graph_node *x, graph_node *weight,
                            const tacit_conv_options *options, bool transposed) {
    tacit_shape from = shape_of(x);
    tacit_shape filters = shape_of(weight);
    int64_t groups = options->groups ? options->groups : 1;
    window w = read_window(r, x, options->stride, options->dilation, options->padding,
                           options->extra_padding);
    check_entries(r, "output_padding", options->output_padding, transposed ? w.axes : 0, 0);
    if (!call_ok(r) || !channels_fit(from, filters, groups, transposed)) {
        return refuse(r, TACIT_INVALID, "an input of %s does not fit a weight of %s with groups %d",
                      shape_to_text(from).text, shape_to_text(filters).text, (int)groups);
    }
    tacit_shape to = from;
    to.dims[1] = transposed ? filters.dims[1] * groups : filters.dims[0];
    const tacit_shape *input = transposed ? &to : &from;
    const tacit_shape *output = transposed ? &from : &to;
    mpc_product product;
    memset(&product, 0, sizeof product);
    product.kind = transposed ? PRODUCT_CONV_INPUT : PRODUCT_CONV;
    conv_shape *shape = &product.conv;
    *shape = (conv_shape){from.dims[0], groups, input->dims[1], output->dims[1], {1, 1},
                          {1, 1},       {1, 1}, {1, 1},         {1, 1},          {0, 0}};
    for (int64_t i = 0; i < w.axes; i++) {
        int64_t axis = FIRST_SPATIAL_AXIS + i;
        window_axis along = w.along[i];
        along.kernel = filters.dims[axis];
        along.stride = max_i64(along.stride, 1);
        to.dims[axis] =
            transposed ? transposed_length(r, along, from.dims[axis], options->output_padding[i])
                       : window_places(r, along, from.dims[axis], false);
        /* A single spatial axis is the width of an image of height 1. */
        int64_t k = i + MAX_SPATIAL_AXES - w.axes;
        shape->in[k] = input->dims[axis];
        shape->out[k] = output->dims[axis];
        shape->kernel[k] = along.kernel;
        shape->stride[k] = along.stride;
        shape->dilation[k] = along.dilation;
        shape->pad[k] = along.before;
    }
    return record_product(r, &product, to, x, weight);
}

static tacit_tensor call_conv(tacit_tensor x, tacit_tensor weight, tacit_tensor bias,
                              const tacit_conv_options *given, bool transposed) {
    recorder r =
        begin_call(transposed ? "conv_transpose" : "conv", x.party ? x.party : weight.party);
    tacit_conv_options options;
    if (!call_ok(&r) || !read_options(&options, sizeof options, given, "tacit_conv_options",
                                      party_error(r.party))) {
        return tensor_failed(r.party);
    }
    graph_node *input = use(&r, x);
    graph_node *result = convolve(&r, input, use(&r, weight), &options, transposed);
    return end_call(&r, add_bias(&r, result, bias, 1));
}

tacit_tensor tacit_conv(tacit_tensor x, tacit_tensor weight, tacit_tensor bias,
                        const tacit_conv_options *options) {
    return call_conv(x, weight, bias, options, false);
}

tacit_tensor tacit_conv_transpose(tacit_tensor x, tacit_tensor weight, tacit_tensor bias,
                                  const tacit_conv_options *options) {
    return call_conv(x, weight, bias, options, true);
}

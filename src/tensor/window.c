#include "src/tensor/window.h"

#include <inttypes.h>

/* Keeps every product of a length and a setting far from overflow. */
#define MAX_SETTING (1 << 24)

void check_entries(recorder *r, const char *name, const int32_t *entries, int64_t axes,
                   int32_t least) {
    bool given = least != 1 || entries[0] != 0;
    for (int64_t i = 0; i < MAX_SPATIAL_AXES; i++) {
        if (given && i < axes ? entries[i] < least || entries[i] > MAX_SETTING : entries[i] != 0) {
            refuse(r, TACIT_INVALID,
                   "%s is {%d, %d, %d}, but needs an entry from %d to 2^24 for each of the input's "
                   "%d spatial axes, and no more",
                   name, entries[0], entries[1], entries[2], least, (int)axes);
        }
    }
}

window read_window(recorder *r, const graph_node *x, const int32_t *stride, const int32_t *dilation,
                   const int32_t *padding, const int32_t *extra_padding) {
    window result = {.axes = shape_of(x).rank - FIRST_SPATIAL_AXIS};
    if (result.axes < 1 || result.axes > MAX_SPATIAL_AXES) {
        refuse(r, result.axes < 1 ? TACIT_INVALID : TACIT_UNSUPPORTED,
               "the input must be [batch, channels] and 1 to 3 more axes, not %s",
               shape_to_text(shape_of(x)).text);
        return (window){0};
    }
    check_entries(r, "stride", stride, result.axes, 1);
    check_entries(r, "dilation", dilation, result.axes, 1);
    check_entries(r, "padding", padding, result.axes, 0);
    check_entries(r, "extra_padding", extra_padding, result.axes, -MAX_SETTING);
    for (int64_t i = 0; i < result.axes; i++) {
        result.along[i] = (window_axis){0, stride[i], max_i64(dilation[i], 1), padding[i],
                                        (int64_t)padding[i] + extra_padding[i]};
    }
    return result;
}

int64_t window_places(recorder *r, window_axis axis, int64_t length, bool ceil_mode) {
    int64_t slack = length + axis.before + axis.after - window_reach(axis);
    slack += ceil_mode ? axis.stride - 1 : 0;
    if (axis.after < 0 || slack < 0) {
        refuse(r, TACIT_INVALID,
               "a window that spans %" PRId64 " does not fit a length of %" PRId64
               " padded by %" PRId64 " and %" PRId64,
               window_reach(axis), length, axis.before, axis.after);
        return 0;
    }
    int64_t last = slack / axis.stride;
    /* An overhanging window must start before the far padding, as in PyTorch and ONNX. */
    return last + !(ceil_mode && last * axis.stride >= length + axis.before);
}

/* A window that slides along the spatial axes, for convolutions and pools. */
#ifndef SRC_TENSOR_WINDOW_H
#define SRC_TENSOR_WINDOW_H

#include "src/tensor/record.h"

#define FIRST_SPATIAL_AXIS 2
#define MAX_SPATIAL_AXES 3

typedef struct {
    int64_t kernel, stride, dilation, before, after;
} window_axis;

typedef struct {
    int64_t axes;
    window_axis along[MAX_SPATIAL_AXES];
} window;

/* Checks the input's rank and the options' arrays; kernels and absent strides are left 0. */
window read_window(recorder *r, const graph_node *x, const int32_t *stride, const int32_t *dilation,
                   const int32_t *padding, const int32_t *extra_padding);
/* Refuses entries below `least` or past the spatial axes. With a `least` of 1 they may all be 0. */
void check_entries(recorder *r, const char *name, const int32_t *entries, int64_t axes,
                   int32_t least);
/* How many places the window takes along an axis of `length`; refuses if there is none. */
int64_t window_places(recorder *r, window_axis axis, int64_t length, bool ceil_mode);

static inline int64_t window_reach(window_axis axis) {
    return (axis.kernel - 1) * axis.dilation + 1;
}

#endif

/* Arrays seen as one matrix per group. A view stands for a transposition or for the patches of a
 * convolution (im2col), neither of which is ever stored as ring words. */
#ifndef MPC_LIMBS_VIEW_H
#define MPC_LIMBS_VIEW_H

#include "mpc/product.h"

/* An index along a matrix's axis has three digits, such as (image, y, x) or (channel, tap y,
 * tap x). This holds a size or a step for each. */
typedef struct {
    int64_t outer, y, x;
} axis_digits;

typedef struct {
    axis_digits sizes;
    axis_digits steps; /* in words for `outer`, and in places of a plane for y and x */
} view_axis;

/* The array is made of planes of height x width words, with zeros all around each. An operand's
 * second axis is the depth, which is summed over. */
typedef struct {
    view_axis axes[2];
    int64_t group_stride;
    int64_t height, width, origin_y, origin_x;
} matrix_view;

#define VIEW_OUTSIDE (-1)

PORTABLE int64_t axis_length(const view_axis *axis) {
    return axis->sizes.outer * axis->sizes.y * axis->sizes.x;
}

PORTABLE axis_digits axis_offsets(const view_axis *axis, int64_t index) {
    int64_t line = index / axis->sizes.x;
    int64_t outer = line / axis->sizes.y;
    axis_digits offsets = {outer * axis->steps.outer,
                           (line - outer * axis->sizes.y) * axis->steps.y,
                           (index - line * axis->sizes.x) * axis->steps.x};
    return offsets;
}

/* Which word of the array an entry is, or VIEW_OUTSIDE for padding. */
PORTABLE int64_t view_place(const matrix_view *view, int64_t group, int64_t first, int64_t second) {
    axis_digits a = axis_offsets(&view->axes[0], first);
    axis_digits b = axis_offsets(&view->axes[1], second);
    int64_t y = view->origin_y + a.y + b.y;
    int64_t x = view->origin_x + a.x + b.x;
    if (y < 0 || y >= view->height || x < 0 || x >= view->width) {
        return VIEW_OUTSIDE;
    }
    return group * view->group_stride + a.outer + b.outer + y * view->width + x;
}

#endif

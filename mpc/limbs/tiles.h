/* Matrix products of views, cut into tiles that fit a machine's scratch memory. */
#ifndef MPC_LIMBS_TILES_H
#define MPC_LIMBS_TILES_H

#include "mpc/limbs/machine.h"

typedef struct {
    const uint64_t *words;
    matrix_view view;
    bool depth_fastest;
} viewed_operand;

/* For each group, result[row, column] is the sum over the depth of left[row, depth] times
 * right[column, depth]. No axis is empty. */
typedef struct {
    int64_t groups;
    viewed_operand left, right;
    uint64_t *result;
    matrix_view result_view;
    bool accumulate;
} viewed_product;

bool multiply_in_tiles(const limb_machine *machine, const viewed_product *product);

#endif

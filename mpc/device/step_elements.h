/* Steps as a GPU runs them: one thread for each cell of the grid, numbered row by row. */
#ifndef MPC_DEVICE_STEP_ELEMENTS_H
#define MPC_DEVICE_STEP_ELEMENTS_H

#define STEP_LANES 1
#include "mpc/steps/all.h"

PORTABLE int64_t step_elements(const mpc_step *step) {
    return step->rows * step->columns;
}

PORTABLE step_part element_part(const mpc_step *step, int64_t element) {
    int64_t row = element / step->columns;
    int64_t column = element - row * step->columns;
    step_part part = {row, column, column + 1};
    return part;
}

#endif

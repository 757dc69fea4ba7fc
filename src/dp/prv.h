/* The accountant by privacy loss distributions. */
#ifndef SRC_DP_PRV_H
#define SRC_DP_PRV_H

#include "src/dp/accountant.h"

/* Every rate and sigma is positive. Gives infinity for arguments too extreme for its grid, and
 * fails only for lack of memory. */
bool prv_epsilon(const gaussian_steps *runs, size_t count, double delta, double *epsilon);

#endif

/* The accountant by Renyi divergences. */
#ifndef SRC_DP_RDP_H
#define SRC_DP_RDP_H

#include "src/dp/accountant.h"

/* Every rate and sigma is positive. */
double rdp_epsilon(const gaussian_steps *runs, size_t count, double delta);

#endif

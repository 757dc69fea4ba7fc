/* What differentially private training costs, without running it. */
#ifndef TACIT_ACCOUNTING_H
#define TACIT_ACCOUNTING_H

#include <stdint.h>

#include "status.h"

typedef enum tacit_accountant {
    TACIT_ACCOUNTANT_PRV = 0, /* privacy loss distributions: nearly exact */
    TACIT_ACCOUNTANT_RDP = 1, /* Renyi divergences: looser */
} tacit_accountant;

/* In each of `steps` steps, a row is sampled with chance `rate`, from 0 to 1, and the clipped sum
 * gets Gaussian noise of `noise` times the clipping bound. `delta` is between 0 and 1. These return
 * TACIT_INVALID for other arguments, and give NaN on any failure. Any thread may call them. */

/* Never below the true epsilon; infinity if `noise` is 0. */
TACIT_API TACIT_MUST_CHECK tacit_status tacit_epsilon_for_noise(double rate, double noise,
                                                                int64_t steps, double delta,
                                                                tacit_accountant accountant,
                                                                double *epsilon);
/* Nearly the least noise for which the above gives at most `epsilon`; TACIT_OUT_OF_RANGE if no
 * noise is enough. */
TACIT_API TACIT_MUST_CHECK tacit_status tacit_noise_for_epsilon(double rate, double epsilon,
                                                                int64_t steps, double delta,
                                                                tacit_accountant accountant,
                                                                double *noise);

#endif

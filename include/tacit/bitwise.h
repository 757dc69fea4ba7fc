/* Bitwise operations on integers, in two's complement, and on booleans.
 *
 * Shared operands are converted to XOR shares, and results back, only where that is needed: within
 * a run, a chain of these calls pays once at each end. A result must stay below 2^62 in magnitude.
 * A public input or scalar of whole numbers counts as an integer. */
#ifndef TACIT_BITWISE_H
#define TACIT_BITWISE_H

#include "tensor.h"

TACIT_API tacit_tensor tacit_bitwise_not(tacit_tensor x);
TACIT_API tacit_tensor tacit_bitwise_and(tacit_tensor a, tacit_tensor b);
TACIT_API tacit_tensor tacit_bitwise_or(tacit_tensor a, tacit_tensor b);
TACIT_API tacit_tensor tacit_bitwise_xor(tacit_tensor a, tacit_tensor b);
/* By 0 to 63 places. Shifting right keeps the sign, and so rounds down. */
TACIT_API tacit_tensor tacit_shift_left(tacit_tensor x, int places);
TACIT_API tacit_tensor tacit_shift_right(tacit_tensor x, int places);

#endif

/* The dealer service: it makes correlated randomness, and sees shapes only. */
#ifndef PROTOCOLS_DEALER_H
#define PROTOCOLS_DEALER_H

#include "mpc/link/seat.h"

/* Serves one computation, until its parties have left. The seat is discarded. */
bool dealer_serve(mpc_seat *seat, mpc_error *error);

#endif

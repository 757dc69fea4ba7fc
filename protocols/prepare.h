/* The offline phase: the dealer's work for whole computations, done ahead and written to files. */
#ifndef PROTOCOLS_PREPARE_H
#define PROTOCOLS_PREPARE_H

#include <stdio.h>

#include "mpc/link/seat.h"

/* Start from zeros. */
typedef struct {
    uint64_t number;
    uint64_t bytes; /* of all its files */
} prepared_run;

/* Adds one run of `plan`, which dealer_rehearse wrote, to every party's stock in `folder`, or to
 * none. *latest is the run that the caller last added there, and becomes this one. The seat is the
 * dealer's. */
bool prepare_run(const mpc_seat *seat, FILE *plan, const char *folder, prepared_run *latest,
                 mpc_error *error);

#endif

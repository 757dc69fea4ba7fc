/* Choosing a backend. */
#ifndef MPC_DEVICE_DEVICE_H
#define MPC_DEVICE_DEVICE_H

#include "mpc/backend.h"

/* `device` is a TACIT_DEVICE_* value. Without a usable GPU, asking for one fails and says why. */
mpc_backend *device_open(uint32_t device, int threads, mpc_error *error);

#endif

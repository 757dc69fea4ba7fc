/* A module from another version, which must be refused before it is called. */
#include "mpc/device/module.h"

const device_module tacit_device_module = {{TACIT_VERSION, DEVICE_INTERFACE_REVISION + 1,
                                            STEP_KINDS, sizeof(mpc_backend), sizeof(mpc_step),
                                            sizeof(mpc_product)},
                                           NULL};

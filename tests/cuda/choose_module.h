/* Other modules for device_open to load. */
#ifndef TESTS_CUDA_CHOOSE_MODULE_H
#define TESTS_CUDA_CHOOSE_MODULE_H

#include "tests/cuda/cuda_model.h"

/* Makes device_open use this file of the tests' build folder. */
void choose_module(const char *name);
/* Makes device_open use the model. Skips the test in a build without a CUDA toolkit. */
cuda_model_state *choose_model(void);

#endif

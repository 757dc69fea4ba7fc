/* A model of the CUDA runtime and cuBLAS, linked with the module's real host code. It is as awkward
 * as CUDA may be: work runs only when someone waits for it, and the host crashes if it follows a
 * device pointer. It shows nothing about a real card or the real libraries. */
#ifndef TESTS_CUDA_CUDA_MODEL_H
#define TESTS_CUDA_CUDA_MODEL_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define CUDA_MODEL_SYMBOL "cuda_model"

typedef struct {
    int driver_version, devices;
    bool pools;
    bool rounds;          /* whether matrix products lose their last bit */
    int64_t memory_bytes; /* on the device */
    int64_t failing_call; /* the call with this number fails; 0 for none */
    _Atomic int64_t calls;
    _Atomic int64_t live_objects; /* streams, pools, handles and allocations */
} cuda_model_state;

#endif

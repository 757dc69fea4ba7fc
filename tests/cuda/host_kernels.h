/* The GPU's kernels and cuBLAS's matrix product, run on the CPU. Elements run last to first, since
 * a GPU promises no order. */
#ifndef TESTS_CUDA_HOST_KERNELS_H
#define TESTS_CUDA_HOST_KERNELS_H

#include "mpc/device/aes.h"
#include "mpc/limbs/machine.h"
#include "mpc/step.h"

void host_step(const mpc_step *step);
void host_keystream(const keystream_job *job);
void host_code(const limb_coding *job);
void host_fold(const limb_folding *job);

/* What is wrong with a call whose matrices should all lie in [begin, end), or NULL. */
const char *gemm_fault(const gemm_call *call, const double *begin, const double *end);
void host_gemm(const gemm_call *call);

#endif

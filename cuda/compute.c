/* Random streams, steps and products, queued on the backend's stream. */
#include <string.h>

#include "cuda/gpu.h"
#include "cuda/kernels.h"
#include "mpc/limbs/machine.h"

void gpu_random(mpc_backend *self, const uint8_t key[STREAM_KEY_BYTES], uint64_t position,
                uint64_t *out, int64_t words) {
    gpu_backend *gpu = gpu_enter(self);
    if (gpu && words > 0) {
        keystream_job job = {.position = position, .out = out, .words = words};
        expand_key(&job, key);
        gpu_check(gpu, launch_keystream(gpu->stream, &job), "drawing random words");
        explicit_bzero(&job, sizeof job);
    }
}

void gpu_step(mpc_backend *self, const mpc_step *step) {
    gpu_backend *gpu = gpu_enter(self);
    if (gpu) {
        gpu_check(gpu, launch_step(gpu->stream, step), "starting a protocol step");
    }
}

static double *scratch(void *context, int64_t doubles) {
    gpu_backend *gpu = context;
    if (doubles > gpu->scratch_words) {
        gpu_release(&gpu->backend, gpu->scratch);
        gpu->scratch = gpu_allocate(&gpu->backend, doubles);
        gpu->scratch_words = gpu->scratch ? doubles : 0;
    }
    return (double *)gpu->scratch;
}

static bool clear(void *context, uint64_t *words, int64_t count) {
    gpu_backend *gpu = context;
    return gpu_check(gpu, cudaMemsetAsync(words, 0, (size_t)count * sizeof *words, gpu->stream),
                     "clearing a product");
}

static bool code(void *context, const limb_coding *job) {
    gpu_backend *gpu = context;
    return gpu_check(gpu, launch_coding(gpu->stream, job), "splitting words into limbs");
}

static cublasOperation_t operation(const gemm_operand *operand) {
    return operand->transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

static bool gemm(void *context, const gemm_call *call) {
    static const double one = 1, zero = 0;
    gpu_backend *gpu = context;
    cublasStatus_t status = cublasDgemmStridedBatched(
        gpu->blas, operation(&call->a), operation(&call->b), call->m, call->n, call->k, &one,
        call->a.values, call->a.leading, call->a.stride, call->b.values, call->b.leading,
        call->b.stride, &zero, call->c, call->m, (long long)call->m * call->n, call->batch);
    return gpu_check_blas(gpu, status, "multiplying limbs");
}

static bool fold(void *context, const limb_folding *job) {
    gpu_backend *gpu = context;
    return gpu_check(gpu, launch_folding(gpu->stream, job), "joining limbs into words");
}

void gpu_product(mpc_backend *self, const mpc_product *product, const uint64_t *left,
                 const uint64_t *right, uint64_t *result, bool accumulate) {
    gpu_backend *gpu = gpu_enter(self);
    if (gpu) {
        limb_machine machine = {
            gpu, LIMB_DEFAULT_SCRATCH, LIMB_EXACT_DEPTH, scratch, clear, code, gemm, fold};
        limb_product(&machine, product, left, right, result, accumulate);
    }
}

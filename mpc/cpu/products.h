/* Matrix products and convolutions, as gemm problems spread over threads. */
#ifndef MPC_CPU_PRODUCTS_H
#define MPC_CPU_PRODUCTS_H

#include "mpc/cpu/kernels.h"
#include "mpc/cpu/pool.h"

typedef struct {
    thread_pool *pool;
    gemm_kernel *kernel;
    gemm_scratch *scratch; /* one for each thread */
} gemm_engine;

/* As the backend's `product`. False for a product that a backend does not take. */
bool compute_product(const gemm_engine *engine, const mpc_product *product, const uint64_t *left,
                     const uint64_t *right, uint64_t *result, bool accumulate);

#endif

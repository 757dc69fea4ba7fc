/* Ring products on any machine that can run element functions and multiply fp64 matrices. */
#ifndef MPC_LIMBS_MACHINE_H
#define MPC_LIMBS_MACHINE_H

#include "mpc/limbs/elements.h"

/* A CUDA grid has at most 65535 blocks along its second and third axes, which libraries use for
 * the batch and for tiles of a side. These keep clear of that, and far within an int. */
#define GEMM_MAX_BATCH 65535
#define GEMM_MAX_SIDE (1 << 18)

/* 256 MiB of doubles. */
#define LIMB_DEFAULT_SCRATCH ((int64_t)1 << 25)
/* What a tile of one row, one column and one step of depth needs. */
#define LIMB_LEAST_SCRATCH (2 * LIMBS + LIMB_SUMS)

typedef struct {
    const double *values;
    bool transposed;
    int leading;
    int64_t stride;
} gemm_operand;

/* For each of `batch`, c[m, n] = a[m, k] b[k, n], column-major as in cublasDgemmStridedBatched with
 * alpha 1 and beta 0. The c's are dense and follow each other. No size is 0. */
typedef struct {
    int m, n, k, batch;
    gemm_operand a, b;
    double *c;
} gemm_call;

/* Calls take effect in order. One that fails records why and returns false or NULL. */
typedef struct {
    void *context;
    int64_t scratch_limit; /* in doubles; at least LIMB_LEAST_SCRATCH */
    int64_t depth_limit;   /* LIMB_EXACT_DEPTH, or less */
    /* Valid until it is next called. */
    double *(*scratch)(void *context, int64_t doubles);
    bool (*clear)(void *context, uint64_t *words, int64_t count);
    bool (*code)(void *context, const limb_coding *job);
    bool (*gemm)(void *context, const gemm_call *call);
    bool (*fold)(void *context, const limb_folding *job);
} limb_machine;

/* As `product` in mpc/backend.h. */
bool limb_product(const limb_machine *machine, const mpc_product *product, const uint64_t *left,
                  const uint64_t *right, uint64_t *result, bool accumulate);

#endif

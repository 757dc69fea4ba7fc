#include "tests/cuda/host_kernels.h"

#include "mpc/device/step_elements.h"

#define STEP_LOOP(kind, function)                                                                  \
    static void each_##function(const mpc_step *step) {                                            \
        for (int64_t element = step_elements(step) - 1; element >= 0; element--) {                 \
            function(step, element_part(step, element));                                           \
        }                                                                                          \
    }
STEP_TABLE(STEP_LOOP)

#define STEP_LOOP_NAME(kind, function) each_##function,

void host_step(const mpc_step *step) {
    static void (*const loops[])(const mpc_step *) = {STEP_TABLE(STEP_LOOP_NAME)};
    loops[step->kind](step);
}

void host_keystream(const keystream_job *job) {
    uint32_t table[AES_TABLE_WORDS];
    for (uint32_t entry = 0; entry < AES_TABLE_ENTRIES; entry++) {
        fill_table_entry(table, entry);
    }
    for (int64_t block = keystream_blocks(job) - 1; block >= 0; block--) {
        keystream_block(job, table, (uint32_t)block, block);
    }
}

void host_code(const limb_coding *job) {
    for (int64_t element = coding_elements(job) - 1; element >= 0; element--) {
        code_element(job, element);
    }
}

void host_fold(const limb_folding *job) {
    for (int64_t element = folding_elements(job) - 1; element >= 0; element--) {
        fold_element(job, element);
    }
}

static const double *results_end(const gemm_call *call) {
    return call->c + (int64_t)call->batch * call->m * call->n;
}

static const char *operand_fault(const gemm_call *call, const gemm_operand *operand, int rows,
                                 int columns, const double *begin, const double *end) {
    int64_t stored_rows = operand->transposed ? columns : rows;
    int64_t stored_columns = operand->transposed ? rows : columns;
    if (operand->leading < stored_rows || operand->stride < 0) {
        return "a leading dimension or stride is too small";
    }
    int64_t extent =
        (call->batch - 1) * operand->stride + (stored_columns - 1) * operand->leading + stored_rows;
    if (operand->values < begin || extent > end - operand->values) {
        return "an operand is out of bounds";
    }
    if (operand->values < results_end(call) && call->c < operand->values + extent) {
        return "an operand overlaps the result";
    }
    return NULL;
}

const char *gemm_fault(const gemm_call *call, const double *begin, const double *end) {
    if (min_i64(min_i64(call->m, call->n), min_i64(call->k, call->batch)) < 1 ||
        max_i64(call->m, call->n) > GEMM_MAX_SIDE || call->batch > GEMM_MAX_BATCH) {
        return "a size is out of range";
    }
    if (call->c < begin || results_end(call) > end) {
        return "the result is out of bounds";
    }
    const char *fault = operand_fault(call, &call->a, call->m, call->k, begin, end);
    return fault ? fault : operand_fault(call, &call->b, call->k, call->n, begin, end);
}

/* One column of c. The two loops differ only in walking along a's memory. The
 * call's bounds have been checked, and sanitizing every term would cost minutes. */
__attribute__((no_sanitize("address", "undefined"))) static void
multiply_column(const gemm_call *call, const double *restrict a, const double *restrict b,
                double *restrict c) {
    int64_t b_step = call->b.transposed ? call->b.leading : 1;
    for (int64_t i = 0; i < call->m; i++) {
        c[i] = 0;
        for (int64_t p = 0; call->a.transposed && p < call->k; p++) {
            c[i] += a[i * call->a.leading + p] * b[p * b_step];
        }
    }
    for (int64_t p = 0; !call->a.transposed && p < call->k; p++) {
        for (int64_t i = 0; i < call->m; i++) {
            c[i] += a[p * call->a.leading + i] * b[p * b_step];
        }
    }
}

void host_gemm(const gemm_call *call) {
    int64_t b_column = call->b.transposed ? 1 : call->b.leading;
    for (int64_t matrix = 0; matrix < call->batch; matrix++) {
        for (int64_t j = 0; j < call->n; j++) {
            multiply_column(call, call->a.values + matrix * call->a.stride,
                            call->b.values + matrix * call->b.stride + j * b_column,
                            call->c + (matrix * call->n + j) * call->m);
        }
    }
}

/* A result that wrapped differs from the true one by k 2^64. Repeating the action on residues of an
 * odd modulus, small enough that nothing wraps, exposes that unless the modulus divides k. This
 * needs no second implementation of any kernel. */
#include "mpc/range.h"

#include <math.h>

#include "mpc/kernels.h"

#define RANGE_LIMIT 0x1p62

typedef struct {
    mpc_backend *backend;
    int64_t *host[3];        /* the result, then two inputs */
    step_operand residue[3]; /* the same order */
} range_copies;

static double largest_magnitude(const int64_t *values, int64_t count) {
    uint64_t largest = 0;
    for (int64_t i = 0; i < count; i++) {
        uint64_t magnitude = values[i] < 0 ? -(uint64_t)values[i] : (uint64_t)values[i];
        largest = magnitude > largest ? magnitude : largest;
    }
    /* Rounded down, so that 2^62 - 1 stays below the limit. */
    return (double)(largest >> 53 ? largest & ~(uint64_t)0x7ff : largest);
}

static int64_t terms_per_result(const plan_action *action) {
    product_sizes sizes;
    if (action->kind == ACTION_PRODUCT && product_measure(&action->product.shape, &sizes)) {
        return max_i64(sizes.depth, 1);
    }
    if (action->step.kind == STEP_SPREAD) {
        return max_i64(action->step.axis.taken, 1);
    }
    return action->step.kind == STEP_SUM ? max_i64(action->step.axis.length, 1) : 2;
}

static double result_bound(const plan_action *action, double a, double b) {
    if (action->kind == ACTION_PRODUCT) {
        return a * b * (double)terms_per_result(action);
    }
    if (action->step.kind != STEP_MIX) {
        return a * (double)terms_per_result(action);
    }
    const uint64_t *factors = action->step.strided.factors;
    return a * fabs((double)(int64_t)factors[0]) + b * fabs((double)(int64_t)factors[1]);
}

static bool residues_match(range_copies *copies, const plan_action *action) {
    mpc_backend *backend = copies->backend;
    step_operand *residue = copies->residue;
    int64_t modulus = (int64_t)sqrt(RANGE_LIMIT / (double)terms_per_result(action)) | 1;
    for (int i = 0; i < 3; i++) {
        bool indices = i == 2 && action->kind == ACTION_STEP && action->step.kind == STEP_SPREAD;
        for (int64_t k = 0; !indices && k < residue[i].count; k++) {
            copies->host[i][k] %= modulus;
        }
        residue[i].words = backend->allocate(backend, residue[i].count);
        backend->upload(backend, residue[i].words, (uint64_t *)copies->host[i], residue[i].count);
    }
    if (action->kind == ACTION_PRODUCT) {
        run_product(backend, &action->product.shape, residue[1], residue[2], residue[0], false);
    } else {
        mpc_step step = action->step;
        for (int i = 0; step.kind == STEP_MIX && i < 2; i++) {
            step.strided.factors[i] = (uint64_t)((int64_t)step.strided.factors[i] % modulus);
        }
        step.out = residue[0];
        step.in[0] = residue[1];
        step.in[1] = residue[2];
        backend->step(backend, &step);
    }
    int64_t *repeated = calloc((size_t)residue[0].count + 1, sizeof *repeated);
    if (!repeated) {
        return error_no_memory(&backend->error);
    }
    backend->download(backend, (uint64_t *)repeated, residue[0].words, residue[0].count);
    bool match = true;
    for (int64_t k = 0; k < residue[0].count; k++) {
        match = match && (repeated[k] - copies->host[0][k]) % modulus == 0;
    }
    free(repeated);
    return match;
}

static bool can_grow(const plan_action *action, const step_operand *in) {
    const mpc_step *step = &action->step;
    return action->kind == ACTION_PRODUCT || step->kind == STEP_SUM || step->kind == STEP_SPREAD ||
           (step->kind == STEP_MIX && (step->strided.factors[0] != 1 || in[1].count > 0));
}

bool range_check(mpc_session *session, const plan_action *action, step_operand out,
                 const step_operand in[STEP_MAX_INPUTS]) {
    if (!can_grow(action, in)) {
        return true;
    }
    mpc_backend *backend = session->backend;
    range_copies copies = {.backend = backend};
    const step_operand operands[] = {out, in[0], in[1]};
    double largest[3] = {0};
    bool copied = true;
    for (int i = 0; copied && i < 3; i++) {
        copies.residue[i].count = operands[i].count;
        copies.host[i] = calloc((size_t)operands[i].count + 1, sizeof(int64_t));
        copied = copies.host[i] != NULL;
        if (copied) {
            backend->download(backend, (uint64_t *)copies.host[i], operands[i].words,
                              operands[i].count);
            largest[i] = largest_magnitude(copies.host[i], operands[i].count);
        }
    }
    bool in_range = copied && largest[0] < RANGE_LIMIT &&
                    (result_bound(action, largest[1], largest[2]) < RANGE_LIMIT ||
                     residues_match(&copies, action));
    for (int i = 0; i < 3; i++) {
        free(copies.host[i]);
        backend->release(backend, copies.residue[i].words);
    }
    if (!copied) {
        return error_no_memory(&session->error);
    }
    return session_backend_ok(session) &&
           (in_range || error_set(&session->error, TACIT_OUT_OF_RANGE,
                                  "a value leaves the range of fixed point; scale the data down or "
                                  "use fewer fraction bits"));
}

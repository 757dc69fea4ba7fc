/* Random programs in which values are reused, kept and opened at any time, so that every form of a
 * value meets every other. Only results that fixed point holds exactly are kept, so answers must be
 * exact. */
#include <criterion/criterion.h>
#include <math.h>

#include "tests/support/tensors.h"

#define SIDE 3
#define ELEMENTS (SIDE * SIDE)
#define POOL 10
#define STEPS 4000

typedef struct {
    tacit_tensor tensor;
    double values[ELEMENTS];
} matrix;

typedef enum {
    ADD,
    SUB,
    MUL,
    MATMUL,
    LINEAR,
    MAXIMUM,
    GREATER,
    EQUAL,
    WHERE,
    RELU,
    CLIP,
    HALVE,
    TRANSPOSE,
    RESHAPE,
    ROW_SUMS,
    STACK,
    OPERATIONS,
} operation;

static int pick(uint64_t *seed, int choices) {
    return (int)(next_uniform(seed) * choices);
}

static matrix new_input(tacit_party *p, uint64_t *seed) {
    matrix m;
    float floats[ELEMENTS];
    int64_t integers[ELEMENTS];
    int kind = pick(seed, 3);
    for (int i = 0; i < ELEMENTS; i++) {
        integers[i] = pick(seed, 9) - 4;
        floats[i] = (float)integers[i] / (kind == 0 ? 1.0F : 2.0F);
        m.values[i] = floats[i];
    }
    int owner = pick(seed, tacit_parties(p) + 1) - 1;
    tacit_shape shape = TACIT_SHAPE(SIDE, SIDE);
    m.tensor = kind == 0   ? tacit_input_integer(p, "x", owner, shape, integers)
               : kind == 1 ? tacit_input_float(p, "x", owner, shape, floats)
                           : tacit_weight(p, "x", owner, shape, floats);
    return m;
}

static double reference(operation op, const double *a, const double *b, int row, int column) {
    double x = a[row * SIDE + column];
    double y = b[row * SIDE + column];
    double sums[3] = {0};
    for (int k = 0; k < SIDE; k++) {
        sums[0] += a[row * SIDE + k] * b[k * SIDE + column];
        sums[1] += a[row * SIDE + k] * b[column * SIDE + k];
        sums[2] += a[row * SIDE + k];
    }
    const double results[OPERATIONS] = {
        [ADD] = x + y,
        [SUB] = x - y,
        [MUL] = x * y,
        [MATMUL] = sums[0],
        [LINEAR] = sums[1],
        [MAXIMUM] = fmax(x, y),
        [GREATER] = x > y,
        [EQUAL] = x == y,
        [WHERE] = x > 0.5 ? y : x,
        [RELU] = fmax(x, 0),
        [CLIP] = fmin(fmax(x, -1.5), 2),
        [HALVE] = x / 2,
        [TRANSPOSE] = a[column * SIDE + row],
        [RESHAPE] = x,
        [ROW_SUMS] = sums[2],
        [STACK] = row == 0 ? x : y,
    };
    return results[op];
}

static tacit_tensor apply(operation op, tacit_tensor a, tacit_tensor b) {
    static tacit_tensor (*const binary[])(tacit_tensor, tacit_tensor) = {
        [ADD] = tacit_add,         [SUB] = tacit_sub,    [MUL] = tacit_mul, [MATMUL] = tacit_matmul,
        [MAXIMUM] = tacit_maximum, [GREATER] = tacit_gt, [EQUAL] = tacit_eq};
    switch (op) {
    case LINEAR:
        return tacit_linear(a, b, TACIT_NONE);
    case WHERE:
        return tacit_where(tacit_gt(a, tacit_scalar(a.party, 0.5)), b, a);
    case RELU:
        return tacit_relu(a);
    case CLIP:
        return tacit_clip(a, -1.5, 2);
    case HALVE:
        return tacit_div(a, tacit_scalar(a.party, 2));
    case TRANSPOSE:
        return tacit_transpose(a, 0, 1);
    case RESHAPE:
        return tacit_reshape(tacit_flatten(a, 0), TACIT_SHAPE(SIDE, SIDE));
    case ROW_SUMS:
        return tacit_broadcast(tacit_sum(a, TACIT_AXES(1), true), TACIT_SHAPE(SIDE, SIDE));
    case STACK:
        return tacit_concat(
            (tacit_tensor[]){tacit_slice(a, 0, 0, 1, 1), tacit_slice(b, 0, 1, SIDE, 1)}, 2, 0);
    default:
        return binary[op](a, b);
    }
}

static bool combine(uint64_t *seed, const matrix *pool, matrix *result) {
    operation op = (operation)pick(seed, OPERATIONS);
    const matrix *a = &pool[pick(seed, POOL)];
    const matrix *b = &pool[pick(seed, POOL)];
    for (int i = 0; i < ELEMENTS; i++) {
        double value = result->values[i] = reference(op, a->values, b->values, i / SIDE, i % SIDE);
        if (fabs(value) > 1000 || value * 256 != round(value * 256)) {
            return false;
        }
    }
    result->tensor = apply(op, a->tensor, b->tensor);
    return true;
}

typedef struct {
    int checked[TACIT_MAX_PARTIES], first_wrong_step[TACIT_MAX_PARTIES];
} verdicts;

static void run_random_program(tacit_party *p, void *context) {
    verdicts *found = context;
    int rank = tacit_rank(p);
    uint64_t seed = (uint64_t)tacit_parties(p);
    matrix pool[POOL];
    for (int i = 0; i < POOL; i++) {
        pool[i] = new_input(p, &seed);
    }
    for (int step = 1; step <= STEPS && tacit_ok(p); step++) {
        matrix *chosen = &pool[pick(&seed, POOL)];
        int action = pick(&seed, 20);
        int recipient = pick(&seed, tacit_parties(p) + 1) - 1;
        matrix result;
        if (action < 3) {
            *chosen = new_input(p, &seed);
        } else if (action < 5) {
            tacit_keep(chosen->tensor);
        } else if (action >= 7) {
            *chosen = combine(&seed, pool, &result) ? result : *chosen;
        } else if (tacit_open(chosen->tensor, recipient, result.values, (size_t)ELEMENTS) ==
                   TACIT_OK) {
            found->checked[rank]++;
            for (int i = 0; i < ELEMENTS && !found->first_wrong_step[rank]; i++) {
                double expected = tacit_acts_for(p, recipient) ? chosen->values[i] : 0;
                found->first_wrong_step[rank] = result.values[i] == expected ? 0 : step;
            }
        }
    }
}

TestSuite(random_programs, .timeout = 180);

Test(random_programs, give_exact_answers) {
    const int counts[] = {SIMULATED(4), 2, 3, 5};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        verdicts found = {0};
        run_parties_ok(counts[i], NULL, run_random_program, &found);
        for (int rank = 0; rank < (counts[i] < 0 ? 1 : counts[i]); rank++) {
            cr_expect_gt(found.checked[rank], STEPS / 20);
            cr_expect_eq(found.first_wrong_step[rank], 0, "%d parties: wrong at step %d", counts[i],
                         found.first_wrong_step[rank]);
        }
    }
}

#include "mpc/cpu/kernels.h"
#include "mpc/steps/all.h"

/* The step is copied so that the compiler knows that no store changes it. */
#define DEFINE_RUNNER(kind, function)                                                              \
    static void run_##function(const mpc_step *shared, int64_t begin, int64_t end) {               \
        const mpc_step step = *shared;                                                             \
        step_part part = {begin / step.columns, begin % step.columns, 0};                          \
        for (int64_t left = end - begin; left > 0; part.row++, part.begin = 0) {                   \
            part.end = min_i64(step.columns, part.begin + left);                                   \
            function(&step, part);                                                                 \
            left -= part.end - part.begin;                                                         \
        }                                                                                          \
    }
STEP_TABLE(DEFINE_RUNNER)

#define LIST_RUNNER(kind, function) [kind] = run_##function,

void KERNEL(run_step)(const mpc_step *step, int64_t begin, int64_t end) {
    static step_kernel *const runners[STEP_KINDS] = {STEP_TABLE(LIST_RUNNER)};
    runners[step->kind](step, begin, end);
}

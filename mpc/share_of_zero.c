#include "mpc/share_of_zero.h"

#include "mpc/kernels.h"
#include "mpc/steps/layout.h"

/* Each pair of parties has a stream, which one of them adds and the other subtracts. */
void share_of_zero(const mpc_session *session, mpc_ranks holders, uint64_t position,
                   step_operand out, uint64_t *scratch) {
    mpc_backend *backend = session->backend;
    step_operand sum = {NULL, 0};
    for (int peer = 0; peer < session->parties; peer++) {
        if (peer != session->rank && ranks_have(holders, peer)) {
            backend->random(backend, session->keys->pairs[peer], position, scratch, out.count);
            run_fields(backend, peer > session->rank ? STEP_ADD_FIELDS : STEP_SUBTRACT_FIELDS,
                       FIELDS_OF_WORDS, out, sum, (step_operand){scratch, out.count});
            sum = out;
        }
    }
}

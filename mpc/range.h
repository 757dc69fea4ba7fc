/* Finding overflow in a simulation, where all values are in the clear. */
#ifndef MPC_RANGE_H
#define MPC_RANGE_H

#include "mpc/plan.h"
#include "mpc/session.h"

/* Fails with TACIT_OUT_OF_RANGE if the true result of an action that has just run is not below 2^62
 * in magnitude, even where it has wrapped back into range. */
bool range_check(mpc_session *session, const plan_action *action, step_operand out,
                 const step_operand in[STEP_MAX_INPUTS]);

#endif

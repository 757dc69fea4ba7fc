/* Refuses a run that is too large for this party, before any of it starts. These return false with
 * the session's error set. */
#ifndef PROTOCOLS_ROOM_H
#define PROTOCOLS_ROOM_H

#include "protocols/lower.h"

/* A first look, which spares planning a run that one tensor already rules out. */
bool room_for_tensors(mpc_session *session, const graph_walk *walk, const run_goal *goal);
/* Where the lowering gives up. */
int32_t room_for_actions(const mpc_session *session);
bool room_refuse_plan(mpc_session *session);
bool room_for_run(mpc_session *session, const mpc_plan *plan, const binding_list *bindings);

#endif

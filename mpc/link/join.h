/* Turns connections into channels. Each process dials the ranks above its own.
 *
 * A stranger can cause no failure here. What it did is only remembered, to explain a rank that is
 * still missing at the deadline. */
#ifndef MPC_LINK_JOIN_H
#define MPC_LINK_JOIN_H

#include "mpc/link/channel.h"

typedef struct link_join link_join;

/* Starts channels[rank] for each peer that proves its key. */
link_join *join_new(const mpc_seat *seat, link_hub *hub, link_channel *channels, mpc_error *error);
/* Call this after freeing the channels. */
void join_free(link_join *join);

/* A frame from a route that has no channel, or NULL for the end of that route. */
void join_accept(link_join *join, const wire_route *route, zmq_msg_t *frame);
/* Dials where that is due, and fails the hub at the deadline. */
void join_tend(link_join *join);
bool join_is_complete(const link_join *join);

#endif

#include "src/cli/seating.h"

#include <stdio.h>
#include <sys/prctl.h>

#include "mpc/link/cluster_seat.h"
#include "src/cli/terminal.h"

static void take_role(const mpc_seat *seat) {
    say_as(seat->rank, seat->parties);
    char name[32] = "tacit-dealer";
    if (seat->rank < seat->parties) {
        snprintf(name, sizeof name, "tacit-party-%d", seat->rank);
    }
    prctl(PR_SET_NAME, name);
}

bool take_seat(mpc_seat *seat) {
    mpc_error error = {0};
    if (!seat_inherit(seat, &error)) {
        return say("%s", error.message);
    }
    take_role(seat);
    return true;
}

void settle_in(const settings *given, mpc_seat *seat) {
    seat->device = given->options.device;
    seat->gemm = given->options.gemm;
    seat->timeout_seconds = given->options.timeout_seconds;
    seat->threads = given->options.threads ? given->options.threads : seat->threads;
    take_role(seat);
}

bool take_cluster_seat(const settings *given, mpc_seat *seat) {
    const cluster_settings *cluster = &given->cluster;
    int rank = given->command & (COMMAND_DEALER | COMMAND_PREPARE) ? RANK_OF_DEALER
               : cluster->rank_given                               ? cluster->rank
                                                                   : RANK_UNSTATED;
    mpc_error error = {0};
    if (!seat_from_cluster(cluster->file, cluster->key, rank, seat, &error)) {
        return say("%s", error.message);
    }
    if (seat->rank == seat->parties && prepared_to_use(given)) {
        seat_discard(seat);
        return say("--prepared needs no dealer; start one process for each party only");
    }
    if (!seat_use_prepared(seat, prepared_to_use(given), &error)) {
        seat_discard(seat);
        return say("%s", error.message);
    }
    settle_in(given, seat);
    return true;
}

bool check_party_count(const settings *given, const mpc_seat *seat) {
    if (given->parties_given ? given->parties != seat->parties : given->parties > seat->parties) {
        return usage_error(given, "this line is for %d parties, but %d %s", given->parties,
                           seat->parties,
                           seat->in_cluster ? "are in the cluster file"
                                            : "were launched; `tacit launch` and `tacit prepare` "
                                              "take --parties too");
    }
    return true;
}

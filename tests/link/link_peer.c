/* A process for tests to kill or stop. It joins from its inherited seat, sends every peer a byte,
 * and then waits for one that never comes. */
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>

#include "mpc/link/links.h"

int main(void) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    mpc_error error = {0};
    mpc_seat seat;
    mpc_links *links = seat_inherit(&seat, &error) ? links_open(&seat, &error) : NULL;
    if (!links) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    char byte = 1;
    for (int peer = 0; peer <= seat.parties; peer++) {
        if (peer != seat.rank) {
            links_post(links, peer, &byte, 1, &error);
        }
    }
    links_receive(links, seat.rank == 0, &byte, 1, &error);
    links_close(links, NULL);
    return 0;
}

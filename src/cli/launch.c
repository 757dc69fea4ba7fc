#include <stdlib.h>

#include "protocols/dealer.h"
#include "src/cli/commands.h"
#include "src/cli/supervisor.h"
#include "src/cli/terminal.h"

int command_launch(const settings *given) {
    return supervise(given);
}

int command_dealer(bool quiet) {
    mpc_seat seat;
    if (!take_seat(&seat)) {
        return EXIT_FAILURE;
    }
    mpc_error error = {0};
    if (dealer_serve(&seat, &error)) {
        return EXIT_SUCCESS;
    }
    if (!quiet || error.status != TACIT_PEER_FAILED) {
        say("%s", error.message);
    }
    return EXIT_FAILURE;
}

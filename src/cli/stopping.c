#include "src/cli/stopping.h"

#include <signal.h>

static volatile sig_atomic_t asked_to_stop;

static void ask_to_stop(int number) {
    if (asked_to_stop) {
        signal(number, SIG_DFL);
        raise(number);
    }
    asked_to_stop = 1;
}

void defer_stop_signals(void) {
    signal(SIGINT, ask_to_stop);
    signal(SIGTERM, ask_to_stop);
}

bool is_asked_to_stop(void) {
    return asked_to_stop;
}

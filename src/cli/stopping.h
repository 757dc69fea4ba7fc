/* Letting the work under way finish after SIGINT or SIGTERM. */
#ifndef SRC_CLI_STOPPING_H
#define SRC_CLI_STOPPING_H

#include <stdbool.h>

/* From now on the first such signal is only noted. A second ends the process. */
void defer_stop_signals(void);
bool is_asked_to_stop(void);

#endif

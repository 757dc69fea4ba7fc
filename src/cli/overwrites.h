#ifndef SRC_CLI_OVERWRITES_H
#define SRC_CLI_OVERWRITES_H

#include "mpc/link/seat.h"
#include "src/cli/arguments.h"

/* False, after saying so, if an output or the report would replace another file of the run. It
 * looks at the files of the seat's party, or with NULL at everyone's, and opens none. */
bool check_nothing_is_overwritten(const settings *given, const mpc_seat *seat);

#endif

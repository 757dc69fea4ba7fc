#ifndef SRC_CLI_OVERWRITES_H
#define SRC_CLI_OVERWRITES_H

#include "src/cli/arguments.h"

/* False, after saying so, if an output or the report would replace another file of the run. It
 * looks at the files of one rank, or with TACIT_ALL at everyone's, and opens none. */
bool check_nothing_is_overwritten(const settings *given, int rank);

#endif

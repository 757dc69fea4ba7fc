#ifndef SRC_CLI_OVERWRITES_H
#define SRC_CLI_OVERWRITES_H

#include "src/cli/arguments.h"

/* False, after saying so, if an output or the report would replace another file of the run. */
bool check_nothing_is_overwritten(const settings *given);

#endif

/* Options of `tacit train` that do not go together. */
#ifndef SRC_CLI_CONFLICTS_H
#define SRC_CLI_CONFLICTS_H

#include "src/cli/arguments.h"

/* What is wrong, or NULL. */
const char *training_conflict(const settings *given);

#endif

/* What owners work out from the sizes of their own training values. Calls that return false leave
 * the cause in the party's error. */
#ifndef SRC_CLI_SCALING_H
#define SRC_CLI_SCALING_H

#include "src/cli/learner.h"

/* Computes a standardiser for each of the model's real inputs. */
bool scaling_standardize(learner *subject, const dataset *data);
/* These tell an owner, and nobody else, that its values will probably overflow. */
void scaling_warn_of_inputs(const learner *subject, const dataset *data);
void scaling_warn_of_labels(const learner *subject, const dataset *data);

#endif

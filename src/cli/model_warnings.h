#ifndef SRC_CLI_MODEL_WARNINGS_H
#define SRC_CLI_MODEL_WARNINGS_H

#include "tacit/model.h"

/* Tells a process that read the model's file what would spoil its results in inference. */
void warn_of_model(const tacit_model *model);

#endif

/* The loss and the held-out accuracy, for those whom the command line lets see them. Only totals
 * are opened, never a row's or a batch's part of one. */
#ifndef SRC_CLI_FIGURES_H
#define SRC_CLI_FIGURES_H

#include "src/cli/learner.h"

/* A sum that stays secret while runs add to it. */
typedef struct {
    int viewer; /* a rank or TACIT_ALL; with NOBODY, nothing is recorded */
    const char *name;
    tacit_tensor sum;
    int64_t terms;
} tally;

typedef struct {
    const learner *subject;
    const dataset *held_out; /* or NULL */
    int64_t batch;           /* of held-out rows */
    tally training_loss, held_out_loss, accuracy;
} figures;

figures figures_create(const learner *subject, const dataset *held_out, int64_t batch,
                       const train_settings *train);
/* The next run computes it. */
void figures_count_training(figures *self, const prediction *made);
/* Evaluates the held-out rows, and prints what has been counted since the last call. `when` starts
 * each line. False leaves the cause in the party's error. */
bool figures_show(figures *self, const char *when);

#endif

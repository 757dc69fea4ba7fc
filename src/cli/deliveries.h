/* Opens a model's results to their recipients, batch by batch, into files. Calls that return false
 * leave the cause in the party's error. */
#ifndef SRC_CLI_DELIVERIES_H
#define SRC_CLI_DELIVERIES_H

#include "src/cli/batches.h"
#include "src/io/array_writer.h"

typedef struct {
    size_t result; /* its place among the fed model's results */
    int recipient;
    element_type type;
    output_file *file; /* only at the party that writes it */
    array_writer writer;
} delivery;

typedef struct {
    const fed_model *fed;
    size_t count;
    delivery *items;
    tacit_opening *openings;
    /* A result that does not fit its type. That is secret, so this party goes on to the end, and
     * commits none of its files. */
    mpc_error misfit;
} deliveries;

/* Asks the fed model for the outputs, and checks that their files can be written. */
bool deliveries_open(deliveries *all, fed_model *fed, const file_arguments *outputs);
/* Drops whatever was not committed. */
void deliveries_close(deliveries *all);

/* Once the first batch is recorded, which gives the results' shapes. */
bool deliveries_begin(const deliveries *all, const batch_plan *plan);
/* Computes the recorded batch, and appends it. */
bool deliveries_run(deliveries *all);
bool deliveries_flush(const deliveries *all);
/* Waits until every party is ready, and again until every party's files are in place. */
bool deliveries_commit(const deliveries *all);

#endif

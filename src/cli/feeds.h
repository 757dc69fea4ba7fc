/* Matches the files on the command line to a model's inputs and outputs. Calls that return false
 * leave the cause in the party's error. */
#ifndef SRC_CLI_FEEDS_H
#define SRC_CLI_FEEDS_H

#include "src/cli/arguments.h"
#include "src/io/input_file.h"
#include "src/onnx/model.h"

/* One input of the model, and the files whose rows it gets. */
typedef struct {
    const model_port *port;
    input_file *files;
    size_t file_count;
    tacit_shape shape; /* of all the files together */
} feed;

typedef struct {
    tacit_party *party;
    tacit_model *model;
    size_t feed_count, output_count;
    feed *feeds;                       /* in the model's order */
    tacit_tensor *arguments, *outputs; /* of the latest forward */
    /* The outputs that were asked for. No other is computed, or has a say in batching. */
    size_t result_count;
    size_t *result_ports;
    tacit_tensor *results;
} fed_model;

/* Where a file argument leads. */
typedef struct {
    size_t port;
    const char *path;
} binding;

typedef const model_port *port_lookup(const tacit_model *model, size_t index);

/* Loads the model, with no files and no results yet. Free it even if this fails. */
bool fed_model_load(fed_model *fed, tacit_party *party, const char *path, int owner);
/* Asks for an output, and returns its place among the results. */
size_t fed_model_want(fed_model *fed, size_t port);
void fed_model_free(fed_model *fed);

/* `ports` is model_input or model_output. */
bool bind_argument(const fed_model *fed, port_lookup *ports, const file_argument *argument,
                   binding *bound);
/* Opens the inputs, and refuses shapes that the model cannot take in any batches. */
bool feeds_open(fed_model *fed, const file_arguments *inputs);
bool feeds_check_values(const fed_model *fed);

/* Records rows of a feed. One without files is for a planning party, and belongs to party 1. */
tacit_tensor feed_rows(const fed_model *fed, const feed *source, int64_t first, int64_t rows);
/* A private tensor of that shape that takes no memory, for recording but never for running. */
tacit_tensor feed_stand_in(const fed_model *fed, const feed *source, int64_t rows);

/* The first dimension that a port demands, or 0 if it takes any. */
int64_t port_fixed_rows(const model_port *port);
element_type port_element(const model_port *port);

#endif

/* The benchmark's table and JSON, on stdout. */
#ifndef SRC_CLI_BENCH_OUTPUT_H
#define SRC_CLI_BENCH_OUTPUT_H

#include <jansson.h>

#include "src/cli/bench/row.h"

void print_table_head(const settings *given, const machine_rates *rates);
void print_table_row(const settings *given, const bench_row *row);

/* NULL without memory. The rows go in its "rows". */
json_t *document_json(const settings *given, const machine_rates *rates);
json_t *row_json(const settings *given, const bench_row *row);

#endif

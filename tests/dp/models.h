/* The models of make_fixtures.py, with the same weights and rows. */
#ifndef TESTS_DP_MODELS_H
#define TESTS_DP_MODELS_H

#include "tests/support/tensors.h"

enum { MODEL_ROWS = 7, MAX_PARAMETERS = 8, MAX_TABLES = 3 };

typedef struct {
    tacit_shape row;
    int64_t classes; /* 0 for reals */
    bool padded;
} table_spec;

typedef struct {
    const char *name;
    tacit_tensor (*loss)(const tacit_tensor *p, const tacit_tensor *batch);
    size_t parameter_count, width;
    tacit_shape parameters[MAX_PARAMETERS];
    table_spec tables[MAX_TABLES];
    unsigned frozen; /* a bit for each parameter */
} test_model;

extern const test_model test_models[];
extern const size_t test_model_count;

/* `owner` may be TACIT_SHARED. */
void make_parameters(tacit_party *party, const test_model *model, int owner, tacit_tensor *p);
tacit_tensor make_table(tacit_party *party, const test_model *model, size_t table, int owner,
                        int64_t first_row, int64_t rows);

#endif

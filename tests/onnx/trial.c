#include "tests/onnx/trial.h"

#include <criterion/criterion.h>
#include <ftw.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/tensor/runtime.h"

enum { MOST_TRIAL_VALUES = 1 << 22 };

path_text path_of(const char *format, ...) {
    path_text path;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path.text, sizeof path.text, format, arguments);
    va_end(arguments);
    return path;
}

trial *trial_new(const char *model_path) {
    trial *t = calloc(1, sizeof *t);
    cr_assert_not_null(t);
    t->path = path_of("%s", model_path);
    t->scratch = (model_file){.path = "sample", .memory = {&t->error, SIZE_MAX, NULL}};
    return t;
}

ProtobufCBinaryData trial_read_file(trial *t, const char *path) {
    FILE *stream = fopen(path, "rb");
    cr_assert_not_null(stream, "cannot open %s", path);
    cr_assert_eq(fseek(stream, 0, SEEK_END), 0);
    size_t size = (size_t)ftell(stream);
    rewind(stream);
    ProtobufCBinaryData file = {size, ARENA_NEW(&t->scratch.memory, uint8_t, size + 1)};
    cr_assert_eq(fread(file.data, 1, size, stream), size);
    fclose(stream);
    return file;
}

File__Model *trial_read_model(trial *t, const char *path) {
    ProtobufCBinaryData file = trial_read_file(t, path);
    File__Model *model =
        arena_unpack(&t->scratch.memory, &file__model__descriptor, file.data, file.len);
    cr_assert_not_null(model, "%s", path);
    return model;
}

const number *trial_stored(trial *t, const File__Model *model, const char *name) {
    for (size_t i = 0; i < model->graph->n_initializer; i++) {
        if (strcmp(or_empty(model->graph->initializer[i]->name), name) == 0) {
            stored_tensor *tensor =
                stored_from_file(&t->scratch, model->graph->initializer[i], name);
            cr_assert_not_null(tensor, "%s", t->error.message);
            return stored_read_all(&t->scratch, tensor, &t->scratch.memory);
        }
    }
    return NULL;
}

void write_file(const char *path, const void *bytes, size_t size) {
    FILE *stream = fopen(path, "wb");
    cr_assert_not_null(stream, "cannot create %s", path);
    cr_assert_eq(fwrite(bytes, 1, size, stream), size);
    cr_assert_eq(fclose(stream), 0);
}

void write_model(const char *path, const File__Model *model) {
    uint8_t *bytes = malloc(file__model__get_packed_size(model));
    cr_assert_not_null(bytes);
    write_file(path, bytes, file__model__pack(model, bytes));
    free(bytes);
}

bool trial_add_sample(trial *t, File__Tensor *tensor) {
    cr_assert_lt(t->sample_count, MOST_SAMPLES);
    const stored_tensor *stored = stored_from_file(&t->scratch, tensor, "sample");
    if (stored) {
        t->samples[t->sample_count++] = (sample){
            stored->type, stored->shape, stored_read_all(&t->scratch, stored, &t->scratch.memory)};
    }
    return stored != NULL;
}

trial *trial_of_fixture(const char *name) {
    trial *t = trial_new(path_of(FIXTURES "/runs/%s.onnx", name).text);
    File__Model *values = trial_read_model(t, path_of(FIXTURES "/runs/%s.values", name).text);
    for (size_t i = 0; i < values->graph->n_initializer; i++) {
        cr_assert(trial_add_sample(t, values->graph->initializer[i]));
    }
    return t;
}

void trial_free(trial *t) {
    file_close(&t->scratch);
    free(t);
}

tacit_tensor sample_input(tacit_party *party, int owner, const sample *given) {
    const number *values = tacit_acts_for(party, owner) ? given->values : NULL;
    if (type_is_real(given->type)) {
        return tacit_input(party, "sample", owner, given->shape, (const double *)values);
    }
    tacit_tensor x =
        tacit_input_integer(party, "sample", owner, given->shape, (const int64_t *)values);
    return given->type == ONNX_BOOL ? tacit_ne(x, tacit_scalar(party, 0)) : x;
}

static tacit_tensor zero_input(tacit_party *party, int owner, const model_port *port) {
    sample zero = {.type = port->type, .values = &(number){0}};
    tacit_shape shape = port->shape;
    for (int64_t i = 0; i < shape.rank; i++) {
        shape.dims[i] = shape.dims[i] < 0 ? 1 : shape.dims[i];
    }
    return tacit_broadcast(sample_input(party, owner, &zero), shape);
}

void trial_program(tacit_party *party, void *context) {
    trial *t = context;
    bool reads = t->owner == TACIT_ALL || tacit_acts_for(party, t->owner);
    tacit_model *model = tacit_model_load(party, reads ? t->path.text : NULL, t->owner);
    size_t inputs = tacit_model_input_count(model);
    size_t outputs = tacit_model_output_count(model);
    if (!tacit_ok(party) || inputs + outputs > MOST_SAMPLES) {
        return;
    }
    tacit_tensor tensors[MOST_SAMPLES] = {0};
    int client = tacit_parties(party) - 1;
    for (size_t i = 0; i < inputs; i++) {
        tensors[i] = i < t->sample_count ? sample_input(party, client, &t->samples[i])
                                         : zero_input(party, client, model_input(model, i));
    }
    tacit_forward_many(model, tensors, inputs, tensors + inputs, outputs);

    tacit_opening openings[MOST_SAMPLES];
    for (size_t i = 0; i < outputs; i++) {
        tacit_tensor y = tensors[inputs + i];
        openings[i] = (tacit_opening){y, 0, NULL, tacit_count(y)};
        if (openings[i].count > MOST_TRIAL_VALUES) {
            return;
        }
        if (tacit_acts_for(party, 0)) {
            t->input_count = inputs;
            t->shapes[i] = tacit_shape_of(y);
            t->types[i] = tacit_type_of(y);
            openings[i].values = t->results[i] =
                ARENA_NEW(&t->scratch.memory, double, openings[i].count);
        }
    }
    if (tacit_open_many(openings, outputs) != TACIT_OK) {
        return;
    }
}

tacit_party *simulating_party(void) {
    tacit_party *party = NULL;
    cr_assert_eq(tacit_join(&party, TACIT_OPTIONS(.simulated_parties = 2, .threads = 1)), TACIT_OK);
    return party;
}

tacit_tensor parameter_named(const tacit_model *model, const char *name) {
    for (size_t i = 0; i < tacit_model_parameter_count(model); i++) {
        if (strcmp(tacit_model_parameter_name(model, i), name) == 0) {
            return tacit_model_parameter(model, i);
        }
    }
    return TACIT_NONE;
}

mpc_error trial_simulate(trial *t) {
    tacit_party *party = simulating_party();
    trial_program(party, t);
    mpc_error error = *party_error(party);
    tacit_leave(party);
    return error;
}

void trial_expect_right(const trial *t, double tolerance) {
    cr_assert_gt(t->sample_count, t->input_count);
    for (size_t i = 0; t->input_count + i < t->sample_count; i++) {
        const sample *expected = &t->samples[t->input_count + i];
        cr_assert_not_null(t->results[i], "%s has no output %zu", t->path.text, i);
        cr_assert(shape_equal(&t->shapes[i], &expected->shape), "%s, output %zu: shape %s, not %s",
                  t->path.text, i, shape_to_text(t->shapes[i]).text,
                  shape_to_text(expected->shape).text);
        cr_expect_eq(t->types[i], onnx_type_held_as(expected->type), "%s, output %zu: wrong type",
                     t->path.text, i);
        bool real = type_is_real(expected->type);
        for (size_t j = 0; j < shape_size(expected->shape); j++) {
            double value = real ? expected->values[j].real : (double)expected->values[j].integer;
            /* Fixed point has no NaN; tacit/functions.h says what comes instead. */
            if (!isnan(value) &&
                !(fabs(t->results[i][j] - value) <= real * tolerance * fmax(1, fabs(value)))) {
                cr_expect_fail("%s, output %zu, element %zu: %.6f, not %.6f", t->path.text, i, j,
                               t->results[i][j], value);
                break;
            }
        }
    }
}

static path_text folder;

const char *scratch_folder(void) {
    if (!folder.text[0]) {
        folder = path_of(TEST_BUILD_ROOT "/onnx-XXXXXX");
        cr_assert_not_null(mkdtemp(folder.text));
    }
    return folder.text;
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)facts;
    (void)kind;
    (void)place;
    return remove(path);
}

void remove_scratch_folder(void) {
    if (folder.text[0]) {
        nftw(folder.text, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    }
}

void expect_message(const char *message, const char *part) {
    cr_expect(strstr(message, part), "\"%s\" lacks \"%s\"", message, part);
}

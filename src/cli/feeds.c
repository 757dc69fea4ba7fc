#include "src/cli/feeds.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/tensor/runtime.h"
#include "tacit/ops.h"

bool fed_model_load(fed_model *fed, tacit_party *party, const char *path, int owner) {
    *fed = (fed_model){.party = party, .model = tacit_model_load(party, path, owner)};
    if (!tacit_ok(party)) {
        return false;
    }
    size_t count = tacit_model_input_count(fed->model);
    fed->output_count = tacit_model_output_count(fed->model);
    fed->feeds = calloc(count + 1, sizeof *fed->feeds);
    fed->arguments = calloc(count + 1, sizeof *fed->arguments);
    fed->outputs = calloc(fed->output_count + 1, sizeof *fed->outputs);
    fed->results = calloc(fed->output_count + 1, sizeof *fed->results);
    fed->result_ports = calloc(fed->output_count + 1, sizeof *fed->result_ports);
    if (!fed->feeds || !fed->arguments || !fed->outputs || !fed->results || !fed->result_ports) {
        return error_no_memory(party_error(party));
    }
    fed->feed_count = count;
    for (size_t i = 0; i < count; i++) {
        fed->feeds[i].port = model_input(fed->model, i);
    }
    return true;
}

void fed_model_free(fed_model *fed) {
    for (size_t i = 0; i < fed->feed_count; i++) {
        for (size_t j = 0; j < fed->feeds[i].file_count; j++) {
            input_file_close(&fed->feeds[i].files[j]);
        }
        free(fed->feeds[i].files);
    }
    free(fed->feeds);
    free(fed->arguments);
    free(fed->outputs);
    free(fed->results);
    free(fed->result_ports);
}

size_t fed_model_want(fed_model *fed, size_t port) {
    size_t place = 0;
    while (place < fed->result_count && fed->result_ports[place] != port) {
        place++;
    }
    fed->result_ports[place] = port;
    fed->result_count += place == fed->result_count;
    return place;
}

int64_t port_fixed_rows(const model_port *port) {
    bool fixed = port->has_shape && port->shape.rank > 0 && port->shape.dims[0] > 0;
    return fixed ? port->shape.dims[0] : 0;
}

element_type port_element(const model_port *port) {
    for (element_type type = 0; type < ELEMENT_TYPES; type++) {
        if (strcmp(element_about(type)->name, onnx_type_name((int)port->type)) == 0) {
            return type;
        }
    }
    return ELEMENT_FLOAT32; /* NumPy has no bfloat16 */
}

/* Every party can see some faults in a file, but only its owner may name it. The others wait for
 * its word, since stopping first could cut it off before it has said which file is at fault. */
static bool refuse_file(tacit_party *party, int owner, const char *for_peers, const char *message) {
    if (tacit_acts_for(party, owner)) {
        return error_set_private(party_error(party), TACIT_INVALID, for_peers, "%s", message);
    }
    return tacit_sync(party) == TACIT_OK &&
           error_set(party_error(party), TACIT_INVALID, "party %d failed to stop: %s", owner,
                     for_peers);
}

bool bind_argument(const fed_model *fed, port_lookup *ports, const file_argument *argument,
                   binding *bound) {
    const char *after_name = file_argument_after_name(argument);
    size_t name_length = strcspn(argument->text, "=");
    char names[ERROR_TEXT_BYTES / 3] = "";
    size_t count = 0;
    for (const model_port *port; (port = ports(fed->model, count)); count++) {
        if (after_name != argument->text && strlen(port->name) == name_length &&
            strncmp(port->name, argument->text, name_length) == 0) {
            *bound = (binding){count, after_name};
            return true;
        }
        size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, "%s'%s'", count ? ", " : "", port->name);
    }
    *bound = (binding){0, argument->text};
    bool unnamed = file_argument_may_be_unnamed(argument);
    if (unnamed && count == 1) {
        return true;
    }
    const char *kind = ports == model_input ? "input" : "output";
    char message[ERROR_TEXT_BYTES];
    snprintf(message, sizeof message,
             "--%s %.400s names no %s of the model; write NAME=FILE@P with one of %s%s", kind,
             argument->text, kind, names,
             unnamed ? "" : ", or ./FILE@P if the '=' is part of the path");
    return refuse_file(fed->party, argument->owner,
                       "one of its files names no input or output of the model", message);
}

static bool refuse_shape(const input_file *file, const char *name, const char *need) {
    char problem[ERROR_TEXT_BYTES / 2], for_peers[ERROR_TEXT_BYTES], message[ERROR_TEXT_BYTES];
    snprintf(problem, sizeof problem, "has shape %s, but input '%.100s' %s",
             shape_to_text(file->shape).text, name, need);
    snprintf(for_peers, sizeof for_peers, "its file %s", problem);
    snprintf(message, sizeof message, "%.500s %s", file->path, problem);
    return refuse_file(file->party, file->owner, for_peers, message);
}

/* Whether all but the first dimensions match; -1 in `wanted` matches any. */
static bool rows_match(tacit_shape shape, tacit_shape wanted) {
    bool match = shape.rank == wanted.rank;
    for (int64_t axis = 1; match && axis < shape.rank; axis++) {
        match = wanted.dims[axis] < 0 || wanted.dims[axis] == shape.dims[axis];
    }
    return match;
}

static bool join_shape(feed *joined, const input_file *file) {
    const model_port *port = joined->port;
    char need[sizeof(port_text) + 64];
    if (port->has_shape && !rows_match(file->shape, port->shape)) {
        snprintf(need, sizeof need, "of the model takes %s", model_port_shape_text(port).text);
        return refuse_shape(file, port->name, need);
    }
    if (joined->file_count == 1) {
        joined->shape = file->shape;
        return true;
    }
    tacit_shape together =
        array_with_rows(file->shape, array_rows(joined->shape) + array_rows(file->shape));
    if (file->shape.rank == 0 || !rows_match(file->shape, joined->shape) ||
        !shape_valid(&together)) {
        snprintf(need, sizeof need, "has %s so far, and its files must join by rows",
                 shape_to_text(joined->shape).text);
        return refuse_shape(file, port->name, need);
    }
    joined->shape = together;
    return true;
}

static bool add_file(fed_model *fed, binding bound, int owner) {
    feed *target = &fed->feeds[bound.port];
    input_file *files = realloc(target->files, (target->file_count + 1) * sizeof *files);
    if (!files) {
        return error_no_memory(party_error(fed->party));
    }
    target->files = files;
    input_file *file = &files[target->file_count++];
    return input_file_open(file, fed->party, bound.path, owner) && join_shape(target, file);
}

bool feeds_open(fed_model *fed, const file_arguments *inputs) {
    for (size_t i = 0; i < inputs->count; i++) {
        binding bound;
        if (!bind_argument(fed, model_input, &inputs->items[i], &bound) ||
            !add_file(fed, bound, inputs->items[i].owner)) {
            return false;
        }
    }
    for (size_t i = 0; i < fed->feed_count; i++) {
        const char *name = fed->feeds[i].port->name;
        if (fed->feeds[i].file_count == 0) {
            return error_set(party_error(fed->party), TACIT_INVALID,
                             "input '%s' of the model has no file; add --input %s=FILE@P", name,
                             name);
        }
    }
    return true;
}

bool feeds_check_values(const fed_model *fed) {
    for (size_t i = 0; i < fed->feed_count; i++) {
        const feed *source = &fed->feeds[i];
        for (size_t j = 0; j < source->file_count; j++) {
            input_file_check(&source->files[j], port_element(source->port));
        }
    }
    return tacit_ok(fed->party);
}

tacit_tensor feed_rows(const fed_model *fed, const feed *source, int64_t first, int64_t rows) {
    const char *name = source->port->name;
    element_type type = port_element(source->port);
    if (source->file_count == 0) {
        return input_from_doubles(fed->party, name, 1, array_with_rows(source->shape, rows),
                                  element_about(type)->held_as, NULL);
    }
    if (rows == 0) {
        return input_file_rows(source->files, name, type, 0, 0);
    }
    tacit_tensor *parts = calloc(source->file_count, sizeof *parts);
    if (!parts) {
        error_no_memory(party_error(fed->party));
        return tensor_failed(fed->party);
    }
    size_t count = 0;
    for (size_t i = 0; i < source->file_count; i++) {
        /* `first` counts from the start of this file, so it goes negative past the first part. */
        int64_t file_rows = array_rows(source->files[i].shape);
        int64_t start = first > 0 ? first : 0;
        int64_t stop = first + rows < file_rows ? first + rows : file_rows;
        if (start < stop) {
            parts[count++] = input_file_rows(&source->files[i], name, type, start, stop - start);
        }
        first -= file_rows;
    }
    tacit_tensor joined = count == 1 ? parts[0] : tacit_concat(parts, count, 0);
    free(parts);
    return joined;
}

tacit_tensor feed_stand_in(const fed_model *fed, const feed *source, int64_t rows) {
    tacit_tensor zero = input_from_doubles(fed->party, source->port->name, 0, TACIT_SCALAR,
                                           onnx_type_held_as(source->port->type), &(double){0});
    return tacit_broadcast(zero, array_with_rows(source->shape, rows));
}

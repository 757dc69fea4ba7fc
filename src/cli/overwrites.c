#include "src/cli/overwrites.h"

#include <limits.h>
#include <stdio.h>

#include "src/io/output_file.h"

/* Without the model, a '=' after a '/' may or may not end a name, so both readings count. */
typedef struct {
    const char *paths[2];
    int owner;
} readings;

typedef struct {
    const settings *given;
    int rank;
} checker;

static readings read_argument(const file_argument *file) {
    const char *after_name = file_argument_after_name(file);
    return (readings){{file_argument_may_be_unnamed(file) ? file->text : after_name, after_name},
                      file->owner};
}

static readings read_path(const char *path, int owner) {
    return (readings){{path, path}, owner};
}

static bool may_look_at(const checker *check, readings file) {
    return check->rank == TACIT_ALL || file.owner == TACIT_ALL || file.owner == check->rank;
}

static bool spares(const checker *check, readings output, readings other, const char *role) {
    for (int i = 0; i < 4 && may_look_at(check, output) && may_look_at(check, other); i++) {
        const char *written = output.paths[i / 2], *lost = other.paths[i % 2];
        if (output_would_replace(written, lost)) {
            return usage_error(check->given,
                               "writing %s would overwrite %s, %s; give it another name", written,
                               role, lost);
        }
    }
    return true;
}

static bool spares_all(const checker *check, readings output, size_t earlier_outputs) {
    const settings *given = check->given;
    char weights[PATH_MAX]; /* where PyTorch puts them */
    snprintf(weights, sizeof weights, "%s.data", given->model.text);
    bool ok =
        spares(check, output, read_path(given->model.text, given->model.owner), "the model") &&
        spares(check, output, read_path(weights, given->model.owner), "the model's weights");
    for (size_t i = 0; ok && i < given->inputs.count; i++) {
        ok = spares(check, output, read_argument(&given->inputs.items[i]), "an input");
    }
    for (size_t i = 0; ok && i < earlier_outputs; i++) {
        ok = spares(check, output, read_argument(&given->outputs.items[i]), "another output");
    }
    return ok;
}

bool check_nothing_is_overwritten(const settings *given, int rank) {
    checker check = {given, rank};
    for (size_t i = 0; i < given->outputs.count; i++) {
        if (!spares_all(&check, read_argument(&given->outputs.items[i]), i)) {
            return false;
        }
    }
    return !given->report || spares_all(&check, read_path(given->report, 0), given->outputs.count);
}

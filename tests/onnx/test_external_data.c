/* External data must lie inside the model's folder, and inside its file. */
#include <criterion/criterion.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/onnx/trial.h"

static trial *t;
static File__Model *model;
static File__Tensor *weight;

static const char *in_scratch(const char *name) {
    return arena_format(&t->scratch.memory, "%s/%s", scratch_folder(), name);
}

/* The model goes in net/, and copies of its weight, after 4 bytes, go inside and outside that. */
static void set_up(void) {
    t = trial_of_fixture("grouped_by_hand");
    model = trial_read_model(t, t->path.text);
    weight = model->graph->initializer[0];
    weight->has_raw_data = false;
    weight->has_data_location = true;
    weight->data_location = 1;
    t->path = path_of("%s", in_scratch("net/model.onnx"));
    static const char *const folders[] = {"net", "net/parts", "network"};
    for (size_t i = 0; i < 3; i++) {
        cr_assert_eq(mkdir(in_scratch(folders[i]), 0700), 0);
        static const float values[] = {-1, 10, 100};
        write_file(path_of("%s/data", in_scratch(folders[i])).text, values, sizeof values);
    }
    cr_assert_eq(symlink("parts/data", in_scratch("net/link_in")), 0);
    cr_assert_eq(symlink("../network/data", in_scratch("net/link_out")), 0);
    cr_assert_eq(symlink("../network", in_scratch("net/folder_out")), 0);
    cr_assert_eq(mkfifo(in_scratch("net/pipe"), 0600), 0);
}

static void tear_down(void) {
    trial_free(t);
    remove_scratch_folder();
}

TestSuite(external_data, .init = set_up, .fini = tear_down, .timeout = 60);

/* `length` may be NULL. */
static mpc_error run_with(const char *location, const char *offset, const char *length) {
    const char *texts[3][2] = {{"location", location}, {"offset", offset}, {"length", length}};
    weight->n_external_data = length ? 3 : 2;
    weight->external_data = ARENA_NEW(&t->scratch.memory, File__Entry *, 3);
    for (size_t i = 0; i < 3; i++) {
        File__Entry *entry = ARENA_NEW(&t->scratch.memory, File__Entry, 1);
        file__entry__init(entry);
        entry->key = (char *)texts[i][0];
        entry->value = (char *)texts[i][1];
        weight->external_data[i] = entry;
    }
    write_model(t->path.text, model);
    return trial_simulate(t);
}

static void expect_read(const char *location, const char *length) {
    mpc_error error = run_with(location, "4", length);
    cr_assert_not(error_failed(&error), "%s", error.message);
    trial_expect_right(t, 0);
}

static void expect_refused(mpc_error error, const char *message) {
    cr_expect_eq(error.status, TACIT_BAD_FILE);
    expect_message(error.message, message);
    cr_expect_null(strchr(error.for_peers, '/'), "%s", error.for_peers);
}

Test(external_data, is_read_from_inside_the_folder) {
    expect_read("data", "8");
    expect_read("./parts/data", NULL);
    expect_read("link_in", "8");
    cr_assert_eq(chdir(in_scratch("net")), 0);
    t->path = path_of("model.onnx");
    expect_read("data", "8");
}

Test(external_data, is_refused_outside_the_folder) {
    const char *locations[] = {"../network/data", "parts/../../network/data", "link_out",
                               "folder_out/data", in_scratch("net/data")};
    for (size_t i = 0; i < sizeof locations / sizeof *locations; i++) {
        expect_refused(run_with(locations[i], "4", "8"), "not inside the model's folder");
    }
}

Test(external_data, must_be_a_regular_file) {
    expect_refused(run_with("absent", "4", "8"), "net/absent: No such file");
    expect_refused(run_with("parts", "4", "8"), "not a regular file");
    expect_refused(run_with("pipe", "4", "8"), "not a regular file");
}

Test(external_data, offsets_and_lengths_are_checked) {
    expect_refused(run_with("data", "5", "8"), "past the end of 'data'");
    expect_refused(run_with("data", "18446744073709551612", "8"), "past the end of 'data'");
    static const char *const wrong[][2] = {
        {"-4", "8"}, {"4x", "8"}, {"", "8"}, {"0", "12"}, {"99999999999999999999999", "8"}};
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) {
        expect_refused(run_with("data", wrong[i][0], wrong[i][1]), "offset or length");
    }
}

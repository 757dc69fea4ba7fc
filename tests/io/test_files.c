#include <criterion/criterion.h>
#include <math.h>

#include "tests/io/samples.h"
#include "tests/io/scratch.h"
#include "tests/support/parties.h"

TestSuite(files, .init = scratch_enter, .fini = scratch_leave, .timeout = 120);

/* Only the owner is told the path, and adding another party's zero makes the values shared. */
static tacit_tensor share(tacit_party *party, const char *path) {
    tacit_tensor x = tacit_load(party, tacit_acts_for(party, 1) ? path : NULL, 1);
    return tacit_add(x, tacit_input_integer(party, "zero", 0, TACIT_SCALAR, &(int64_t){0}));
}

static void copy_samples(tacit_party *party, void *context) {
    (void)context;
    int last = tacit_parties(party) - 1;
    for (int i = 0; i < 2 * ELEMENT_TYPES; i++) {
        char path[32];
        snprintf(path, sizeof path, "%d.npy", i);
        if (tacit_save(share(party, sample_file(i / 2, i % 2).text), last,
                       tacit_acts_for(party, last) ? path : NULL) != TACIT_OK) {
            return;
        }
    }
}

Test(files, every_type_is_shared_and_opened_to_half_an_ulp) {
    static const int sizes[] = {2, 3, 5, SIMULATED(2)};
    for (size_t run = 0; run < sizeof sizes / sizeof *sizes; run++) {
        run_parties_ok(sizes[run], NULL, copy_samples, NULL);
        for (int i = 0; i < 2 * ELEMENT_TYPES; i++) {
            char path[32];
            snprintf(path, sizeof path, "%d.npy", i);
            small_array copy = read_array(path);
            cr_assert(remove(path) == 0);
            cr_expect_eq(copy.type, i / 2 >= ELEMENT_FLOAT16 ? ELEMENT_FLOAT64 : ELEMENT_INT64);
            cr_assert_eq(copy.count, SAMPLE_VALUES);
            for (int j = 0; j < SAMPLE_VALUES; j++) {
                cr_expect_leq(fabs(copy.values[j] - sample_value(i / 2, j)), 0x1p-17,
                              "file %d, value %d: %.17g", i, j, copy.values[j]);
            }
        }
    }
}

static const char *const other_formats[] = {
    FIXTURE("float64.idx"), FIXTURE("float64.idx.gz"), FIXTURE("float64.npy.gz"),
    FIXTURE("savetxt.csv"), FIXTURE("excel.csv"),      FIXTURE("german.csv"),
    FIXTURE("unicode.txt"), FIXTURE("unicode.txt.gz"),
};
enum { OTHER_FORMATS = sizeof other_formats / sizeof *other_formats };

static void copy_other_formats(tacit_party *party, void *context) {
    (void)context;
    for (int i = 0; i < OTHER_FORMATS; i++) {
        char path[32];
        snprintf(path, sizeof path, "%d.%s", i, i % 2 ? "npy" : "CSV");
        if (tacit_save(share(party, other_formats[i]), 0, path) != TACIT_OK) {
            return;
        }
    }
}

Test(files, every_format_is_shared_and_opened_to_half_an_ulp) {
    static const int sizes[] = {2, 3, 5};
    for (size_t run = 0; run < sizeof sizes / sizeof *sizes; run++) {
        run_parties_ok(sizes[run], NULL, copy_other_formats, NULL);
        for (int i = 0; i < OTHER_FORMATS; i++) {
            char path[32];
            snprintf(path, sizeof path, "%d.%s", i, i % 2 ? "npy" : "CSV");
            cr_expect_eq(strncmp(read_file(path).bytes, "value_0,value_1,", 16) != 0, i % 2);
            small_array copy = read_array(path);
            cr_assert(remove(path) == 0 && copy.count == SAMPLE_VALUES);
            for (int j = 0; j < SAMPLE_VALUES; j++) {
                cr_expect_leq(fabs(copy.values[j] - sample_value(ELEMENT_FLOAT64, j)), 0x1p-17,
                              "%s, value %d: %.17g", other_formats[i], j, copy.values[j]);
            }
        }
    }
}

typedef struct {
    const char *from, *to;
    int owner, recipient;
} transfer;

static void run_transfer(tacit_party *party, void *context) {
    const transfer *job = context;
    if (tacit_save(tacit_load(party, job->from, job->owner), job->recipient, job->to) != TACIT_OK) {
        return; /* the outcome has the error */
    }
}

Test(files, public_files_booleans_scalars_and_empty_arrays_keep_their_form) {
    static const char *const paths[] = {FIXTURE("bool.npy"), FIXTURE("scalar.npy"),
                                        FIXTURE("empty.npy")};
    for (int i = 0; i < 6; i++) {
        run_parties_ok(3, NULL, run_transfer,
                       &(transfer){paths[i / 2], "y.npy", i % 2 ? TACIT_ALL : 2, TACIT_ALL});
        small_array original = read_array(paths[i / 2]), copy = read_array("y.npy");
        cr_expect_eq(copy.type, i < 2 ? ELEMENT_BOOL : ELEMENT_FLOAT64);
        cr_assert_arr_eq(&copy.shape, &original.shape, sizeof copy.shape);
        for (size_t j = 0; j < copy.count; j++) {
            cr_expect_leq(fabs(copy.values[j] - original.values[j]), 0x1p-17);
        }
        cr_expect_str_eq(scratch_listing(), "y.npy ");
    }
}

static void expect_refused_value(const char *path, const char *value, const char *place) {
    run_outcome outcome = run_parties(2, NULL, run_transfer, &(transfer){path, "y.npy", 1, 0});
    cr_expect_eq(outcome.parties[1].status, TACIT_OUT_OF_RANGE);
    expect_text(outcome.parties[1].message, value);
    expect_text(outcome.parties[1].message, place);
    expect_text(outcome.parties[1].message, "below 1073741824");
    const mpc_error *peers[] = {&outcome.parties[0], &outcome.dealer};
    for (int i = 0; i < 2; i++) {
        expect_text(peers[i]->message, "party 1 stopped: its input file holds a value");
        expect_no_text(peers[i]->message, path);
        expect_no_text(peers[i]->message, value);
        expect_no_text(peers[i]->message, place);
    }
    expect_no_text(scratch_listing(), "y.npy");
}

Test(files, a_value_out_of_range_is_named_to_its_owner_only) {
    expect_refused_value(FIXTURE("huge_int64.npy"), "-9.22337203685478e+18", "[1]");
    expect_refused_value(FIXTURE("huge_uint64.npy"), "1.84467440737096e+19", "[1]");
    write_file("x.csv", "a,b\n\n1,2\n3,1e30\n", 16);
    expect_refused_value("x.csv", "1e+30", "line 4 (row 2), column 2 'b'");
    static const double values[] = {NAN, -INFINITY, 1e30, -0x1p30};
    static const char *const shown[] = {"NaN", "-inf", "1e+30", "-1073741824"};
    for (int i = 0; i < 4; i++) {
        write_array("x.npy", ELEMENT_FLOAT64, TACIT_SHAPE(2, 3), (double[6]){[3] = values[i]});
        expect_refused_value("x.npy", shown[i], "[1, 0]");
    }
}

Test(files, a_file_that_cannot_be_read_or_written_stops_every_party) {
    transfer jobs[] = {{"absent/x.npy", "y.npy", 1, 0},
                       {FIXTURE("vector.npy"), "absent/y.npy", 0, 1}};
    for (int i = 0; i < 2; i++) {
        run_outcome outcome = run_parties(2, NULL, run_transfer, &jobs[i]);
        cr_expect_eq(outcome.parties[1].status, TACIT_BAD_FILE);
        expect_text(outcome.parties[1].message, "absent/");
        expect_text(outcome.parties[0].message, "No such file");
        expect_no_text(outcome.parties[0].message, "absent/");
        cr_expect_str_eq(scratch_listing(), "");
    }
}

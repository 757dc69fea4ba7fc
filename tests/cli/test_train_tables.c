/* A made-up medical table, whose columns have deviations from 0.003 to 500. */
#include <math.h>
#include <stdio.h>

#include "tests/cli/training.h"

TestSuite(train_tables, .init = scratch_enter, .fini = scratch_leave, .timeout = 60);

enum { COLUMNS = 30, TRAINING_ROWS = 200, ALL_ROWS = 300 };

#define TABLES                                                                                     \
    "train --output out.onnx@0 " MODEL(                                                            \
        "table") "--id patient --target diagnosis --classes benign,malignant --standardize --lr "  \
                 "0.1 --momentum 0.9 --epochs 3 --show-accuracy 1 --show-every 99 "

static bool is_malignant(int row) {
    return row % 8 < 3;
}

/* Only the columns with the smallest values tell the classes apart. */
static double cell(int row, int column) {
    double deviation = 0.003 * pow(500 / 0.003, column % 10 / 9.0);
    double noise = fmod(fabs(sin(row * COLUMNS + column + 1)) * 1e5, 1) * 3.4 - 1.7;
    return deviation * (4 + noise + (column % 10 < 3 && is_malignant(row) ? 2 : 0));
}

/* The file with the first column has the labels. */
static void write_table(const char *path, int first_row, int end_row, int first_column,
                        int end_column) {
    FILE *file = fopen(path, "w");
    cr_assert(file);
    fputs(first_column ? "patient" : "patient,diagnosis", file);
    for (int column = first_column; column < end_column; column++) {
        fprintf(file, ",test %d", column);
    }
    for (int row = first_row; row < end_row; row++) {
        fprintf(file, "\nP%d%s", row,
                first_column        ? ""
                : is_malignant(row) ? ",malignant"
                                    : ",benign");
        for (int column = first_column; column < end_column; column++) {
            fprintf(file, ",%g", cell(row, column));
        }
    }
    cr_assert(fclose(file) == 0);
}

/* Of the opened figure, and of the saved model on the raw rows. */
static void expect_accuracy(const outcome *result) {
    write_table("raw.csv", TRAINING_ROWS, ALL_ROWS, 0, COLUMNS);
    run_ok("infer --model out.onnx@0 --input raw.csv@1 --id patient --target diagnosis --output "
           "y.npy@1 --simulate");
    small_array logits = read_array("y.npy");
    int right = 0;
    for (int row = TRAINING_ROWS; row < ALL_ROWS; row++) {
        const double *pair = logits.values + 2 * (size_t)(row - TRAINING_ROWS);
        right += (pair[1] > pair[0]) == is_malignant(row);
    }
    cr_expect_geq(right, 95);
    char shown[32];
    snprintf(shown, sizeof shown, "(%d of 100)", right);
    expect_text(result->out.bytes, shown);
}

Test(train_tables, two_owners_of_rows) {
    write_table("a.csv", 0, 130, 0, COLUMNS);
    write_table("b.csv", 130, TRAINING_ROWS, 0, COLUMNS);
    write_table("test.csv", TRAINING_ROWS, ALL_ROWS, 0, COLUMNS);
    outcome result = run_ok(TABLES "--input a.csv@0 --input b.csv@1 --val-input test.csv@1");
    expect_accuracy(&result);
}

Test(train_tables, three_owners_of_columns) {
    for (int owner = 0; owner < 3; owner++) {
        char path[32];
        snprintf(path, sizeof path, "%d.csv", owner);
        write_table(path, 0, TRAINING_ROWS, 10 * owner, 10 * owner + 10);
        snprintf(path, sizeof path, "test%d.csv", owner);
        write_table(path, TRAINING_ROWS, ALL_ROWS, 10 * owner, 10 * owner + 10);
    }
#define BY_COLUMNS                                                                                 \
    TABLES "--join columns --input 0.csv@0 --input 1.csv@1 --input 2.csv@2 --val-input "           \
           "test0.csv@0 --val-input test1.csv@1 --val-input test2.csv@2"
    outcome result = run_ok(BY_COLUMNS);
    expect_accuracy(&result);

    write_table("2.csv", 1, TRAINING_ROWS + 1, 20, 30);
    run_failing(BY_COLUMNS, 1, "line up");
}

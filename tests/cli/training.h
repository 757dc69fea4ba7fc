/* Parts of command lines, with the settings of make_training_fixtures.py. */
#ifndef TESTS_CLI_TRAINING_H
#define TESTS_CLI_TRAINING_H

#include <unistd.h>

#include "tests/cli/command.h"

#define TRAIN "train --output out.onnx@0 --seed 3 "
#define TWO_EPOCHS TRAIN "--epochs 2 "
#define MODEL(name) "--model %/train/" name ".onnx@0 "
#define SPLIT(flag, name) flag " %/train/" name "_a.npy@0 " flag " %/train/" name "_b.npy@1 "
#define CLASSIFIER MODEL("classifier")
#define BY_ROWS SPLIT("--input", "x") SPLIT("--labels", "classes")
#define RAW_ROWS SPLIT("--input", "raw") SPLIT("--labels", "classes")
#define HELD_OUT "--val-input %/train/x.npy@1 --val-labels %/train/classes.npy@1 "
#define REGRESSOR MODEL("regressor") SPLIT("--input", "x") SPLIT("--labels", "numbers")

#define SMALL_CNN_WEIGHTS 231926

/* cnn.onnx, and 50 rows in x.npy and labels.npy. All are zeros, since costs ignore values. */
static inline void write_small_cnn(void) {
    small_file model = read_file(FIXTURES "train/small_cnn.onnx");
    write_file("cnn.onnx", model.bytes, model.size);
    write_file("weights", "", 0);
    cr_assert(truncate("weights", 1 << 20) == 0);
    write_zeros("x.npy", TACIT_SHAPE(50, 1, 28, 28));
    write_zeros("labels.npy", TACIT_SHAPE(50));
}

#endif

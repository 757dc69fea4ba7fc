/* Tensors from and to files. Every party makes the call; only one touches the file. */
#ifndef TACIT_FILES_H
#define TACIT_FILES_H

#include "tensor.h"

/* An input read by `owner`, a rank or TACIT_ALL, from a .npy, IDX or CSV file, plain or gzipped.
 * Its shape and type become public. A CSV file gives reals of shape [rows, columns]. */
TACIT_API tacit_tensor tacit_load(tacit_party *party, const char *path, int owner);
/* Opens x to `recipient`, who writes it as a .npy file of float64, int64 or bool, or as CSV if the
 * path ends in .csv. The file appears whole or not at all. */
TACIT_API TACIT_MUST_CHECK tacit_status tacit_save(tacit_tensor x, int recipient, const char *path);

#endif

/* A file that one party owns, as every party sees it. All make the same calls, and only the owner
 * touches the file. Calls that return false leave the cause in the party's error. */
#ifndef SRC_IO_INPUT_FILE_H
#define SRC_IO_INPUT_FILE_H

#include "src/io/array_reader.h"

typedef struct {
    tacit_party *party;
    const char *path;     /* borrowed */
    int owner;            /* a rank or TACIT_ALL */
    element_type type;    /* public */
    tacit_shape shape;    /* public */
    array_reader *reader; /* at the owner only */
} input_file;

/* Makes the file's type and shape known to all. Close the file even if this fails. */
bool input_file_open(input_file *file, tacit_party *party, const char *path, int owner);
void input_file_close(input_file *file);

/* Has the owner check that every value fits fixed point and the type `as`. Peers learn that a value
 * does not, but not which, or why. */
bool input_file_check(const input_file *file, element_type as);
/* Records some rows as an input of the type `as`. `name` is public. */
tacit_tensor input_file_rows(const input_file *file, const char *name, element_type as,
                             int64_t first, int64_t rows);

/* tacit_input for any type. It overwrites `values`, which only the owner needs. */
tacit_tensor input_from_doubles(tacit_party *party, const char *name, int owner, tacit_shape shape,
                                tacit_type type, double *values);

#endif

/* Writes an array as .npy, or as CSV if the file's name ends in .csv. */
#ifndef SRC_IO_ARRAY_WRITER_H
#define SRC_IO_ARRAY_WRITER_H

#include "src/io/array_layout.h"
#include "src/io/output_file.h"

typedef struct {
    output_file *file; /* borrowed */
    element_type type;
    bool as_table;
    size_t columns, written;
} array_writer;

/* A table has a line for each row, under a header of `name`, or name_0, name_1 and so on. */
bool array_write_start(array_writer *writer, output_file *file, const char *name, element_type type,
                       tacit_shape shape, mpc_error *error);
/* The values in row-major order, in as many calls as suit the caller. */
bool array_write(array_writer *writer, const double *values, size_t count, mpc_error *error);

#endif

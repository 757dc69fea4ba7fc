/* The IDX format of MNIST: two zeros, a type, a rank, the dimensions and the values, all
 * big-endian. */
#ifndef SRC_IO_IDX_H
#define SRC_IO_IDX_H

#include "src/io/array_layout.h"
#include "src/io/source.h"

bool idx_recognize(const data_source *source);
bool idx_read_header(const data_source *source, array_layout *layout, mpc_error *error);

#endif

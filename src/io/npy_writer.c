#include "src/io/npy.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

bool npy_write_header(output_file *file, element_type type, tacit_shape shape, mpc_error *error) {
    enum { TEXT_START = NPY_MAGIC_BYTES + 4, ALIGNMENT = 64 };
    /* Room for TACIT_MAX_RANK dimensions of 19 digits. */
    char header[5 * ALIGNMENT] = NPY_MAGIC "\x01";
    const element_facts *facts = element_about(type);
    size_t size = TEXT_START;
    size += (size_t)snprintf(header + size, sizeof header - size,
                             "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (",
                             facts->bytes == 1 ? '|' : '<', facts->kind, facts->bytes);
    for (int64_t axis = 0; axis < shape.rank; axis++) {
        size += (size_t)snprintf(header + size, sizeof header - size, "%s%" PRId64,
                                 axis ? ", " : "", shape.dims[axis]);
    }
    size +=
        (size_t)snprintf(header + size, sizeof header - size, "%s), }", shape.rank == 1 ? "," : "");

    size_t padded = (size / ALIGNMENT + 1) * ALIGNMENT;
    memset(header + size, ' ', padded - size);
    header[padded - 1] = '\n';
    header[TEXT_START - 2] = (char)((padded - TEXT_START) & 0xff);
    header[TEXT_START - 1] = (char)((padded - TEXT_START) >> 8);
    return output_write(file, header, padded, error);
}

bool npy_write_values(output_file *file, element_type type, const double *values, size_t count,
                      mpc_error *error) {
    const element_facts *facts = element_about(type);
    unsigned char buffer[1 << 15];
    size_t used = 0;
    for (size_t i = 0; i < count; i++) {
        if (!element_encode(type, values[i], buffer + used)) {
            /* Only the recipient may learn anything about the result. */
            return error_set_private(error, TACIT_OUT_OF_RANGE, "its output file cannot be written",
                                     "%s cannot be written: the result %.17g does not fit %s",
                                     output_path(file), values[i], facts->name);
        }
        used += facts->bytes;
        if (used == sizeof buffer || i + 1 == count) {
            if (!output_write(file, buffer, used, error)) {
                return false;
            }
            used = 0;
        }
    }
    return true;
}

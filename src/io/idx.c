#include "src/io/idx.h"

#include "src/io/stream.h"

enum { WORD_BYTES = 4 };

static element_type type_of(const data_source *source) {
    switch (source->start[2]) {
    case 0x08:
        return ELEMENT_UINT8;
    case 0x09:
        return ELEMENT_INT8;
    case 0x0b:
        return ELEMENT_INT16;
    case 0x0c:
        return ELEMENT_INT32;
    case 0x0d:
        return ELEMENT_FLOAT32;
    case 0x0e:
        return ELEMENT_FLOAT64;
    default:
        return ELEMENT_TYPES;
    }
}

bool idx_recognize(const data_source *source) {
    return !source->start[0] && !source->start[1] && type_of(source) != ELEMENT_TYPES;
}

bool idx_read_header(const data_source *source, array_layout *layout, mpc_error *error) {
    const unsigned char *header = (const unsigned char *)source->start;
    size_t rank = header[3];
    *layout = (array_layout){.type = type_of(source),
                             .shape.rank = (int64_t)rank,
                             .big_endian = true,
                             .offset = WORD_BYTES * (rank + 1)};
    if (rank > TACIT_MAX_RANK) {
        return stream_input_error(error, source->path, "has more than %d dimensions",
                                  TACIT_MAX_RANK);
    }
    if (source->size < layout->offset) {
        return stream_input_error(error, source->path, "is truncated within its IDX header");
    }
    for (size_t axis = 0; axis < rank; axis++) {
        layout->shape.dims[axis] =
            (int64_t)element_decode(ELEMENT_UINT32, true, header + WORD_BYTES * (axis + 1));
    }
    return shape_valid(&layout->shape) ||
           stream_input_error(error, source->path, "has a damaged IDX header, or too many values");
}

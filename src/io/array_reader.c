#include "src/io/array_reader.h"

#include <inttypes.h>

#include "src/io/idx.h"
#include "src/io/npy.h"
#include "src/io/stream.h"

enum { WINDOW_BYTES = 1 << 16, CHEAP_GAP_BYTES = 4096 };

struct array_reader {
    data_source source;
    array_layout layout;
    data_table *table; /* if so, the layout gives only the type and the shape */
    uint64_t window_start, window_end;
    unsigned char window[WINDOW_BYTES];
};

static bool check_size(const array_reader *reader, mpc_error *error) {
    const array_layout *layout = &reader->layout;
    uint64_t expected =
        layout->offset + array_count(layout->shape) * element_about(layout->type)->bytes;
    if (reader->source.size == expected) {
        return true;
    }
    return stream_input_error(error, reader->source.path,
                              "is %s: it has %" PRIu64 " bytes, and its header promises %" PRIu64,
                              reader->source.size < expected ? "truncated"
                                                             : "too long, or holds several arrays",
                              reader->source.size, expected);
}

static const char *why_not_a_table(const data_source *source) {
    if (source->size == 0) {
        return "is empty";
    }
    if (source_starts_with(source, "PK\3\4") || source_starts_with(source, "PK\5\6")) {
        return "is a zip archive, such as .npz, .pt or .xlsx; write the one array with numpy.save, "
               "or save the sheet as CSV";
    }
    if (memchr(source->start, 0,
               source->size < SOURCE_START_BYTES ? source->size : SOURCE_START_BYTES)) {
        return "is not a .npy, IDX or CSV file; it has a zero byte, which a table cannot";
    }
    return NULL;
}

static bool open_table(array_reader *reader, const table_request *request, mpc_error *error) {
    const char *problem = why_not_a_table(&reader->source);
    if (problem) {
        return stream_input_error(error, reader->source.path, "%s", problem);
    }
    reader->table = table_open(&reader->source, request, error);
    if (!reader->table) {
        return false;
    }
    /* The type is public, so it must not depend on whether the values are whole. */
    reader->layout.type = ELEMENT_FLOAT64;
    reader->layout.shape = TACIT_SHAPE(table_rows(reader->table), table_columns(reader->table));
    return shape_valid(&reader->layout.shape) ||
           stream_input_error(error, reader->source.path, "has too many values");
}

static bool open_format(array_reader *reader, const table_request *request, mpc_error *error) {
    const data_source *source = &reader->source;
    if (source_starts_with(source, NPY_MAGIC)) {
        return npy_read_header(source->fd, source->path, &reader->layout, error) &&
               check_size(reader, error);
    }
    if (idx_recognize(source)) {
        return idx_read_header(source, &reader->layout, error) && check_size(reader, error);
    }
    return open_table(reader, request ? request : &(table_request){0}, error);
}

array_reader *array_open(const char *path, const table_request *request, mpc_error *error) {
    array_reader *reader = calloc(1, sizeof *reader);
    if (!reader) {
        error_no_memory(error);
        return NULL;
    }
    if (!source_open(&reader->source, path, error) || !open_format(reader, request, error)) {
        array_close(reader);
        return NULL;
    }
    return reader;
}

void array_close(array_reader *reader) {
    if (reader) {
        table_close(reader->table);
        source_close(&reader->source);
    }
    free(reader);
}

data_table *array_table(const array_reader *reader) {
    return reader->table;
}

element_type array_type(const array_reader *reader) {
    return reader->layout.type;
}

tacit_shape array_shape(const array_reader *reader) {
    return reader->layout.shape;
}

/* Decodes `count` values that are neighbours in the file, from its value `first` on, to
 * values[0], values[stride] and so on. With `read_ahead` it expects to be asked for what follows.
 */
static bool read_run(array_reader *reader, size_t first, size_t count, bool read_ahead,
                     double *values, size_t stride) {
    const array_layout *layout = &reader->layout;
    size_t bytes = element_about(layout->type)->bytes;
    uint64_t offset = layout->offset + first * bytes;
    uint64_t wanted_end = read_ahead ? reader->source.size : offset + count * bytes;
    for (size_t i = 0; i < count; i++, offset += bytes) {
        if (offset < reader->window_start || offset >= reader->window_end) {
            size_t size = wanted_end - offset < WINDOW_BYTES ? wanted_end - offset : WINDOW_BYTES;
            reader->window_start = reader->window_end = offset;
            if (!stream_read_at(reader->source.fd, reader->window, size, offset)) {
                return false;
            }
            reader->window_end += size;
        }
        values[i * stride] = element_decode(layout->type, layout->big_endian,
                                            reader->window + (offset - reader->window_start));
    }
    return true;
}

/* The place in a row-major row of the value that a column-major row has at `column`. */
static size_t row_major_place(const tacit_shape *shape, size_t column) {
    size_t place = 0;
    for (int64_t axis = 1; axis < shape->rank; axis++) {
        size_t size = (size_t)shape->dims[axis];
        place = place * size + column % size;
        column /= size;
    }
    return place;
}

bool array_read(array_reader *reader, int64_t first, int64_t rows, double *values,
                mpc_error *error) {
    const array_layout *layout = &reader->layout;
    int64_t all_rows = array_rows(layout->shape);
    size_t row_size = array_row_size(layout->shape);
    if (first < 0 || rows < 0 || rows > all_rows - first) {
        return error_set(error, TACIT_INVALID, "rows were asked for beyond the end of a file");
    }
    if (reader->table) {
        return table_read(reader->table, PART_VALUES, first, rows, values, error);
    }
    if (!layout->column_major || rows == 0) {
        return read_run(reader, (size_t)first * row_size, (size_t)rows * row_size, false, values,
                        1) ||
               source_cannot_read(&reader->source, error);
    }
    size_t gap_bytes = (size_t)(all_rows - rows) * element_about(layout->type)->bytes;
    for (size_t column = 0; column < row_size; column++) {
        if (!read_run(reader, column * (size_t)all_rows + (size_t)first, (size_t)rows,
                      gap_bytes <= CHEAP_GAP_BYTES,
                      values + row_major_place(&layout->shape, column), row_size)) {
            return source_cannot_read(&reader->source, error);
        }
    }
    return true;
}

#include "src/io/array_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/io/npy.h"
#include "src/io/stream.h"

enum { WINDOW_BYTES = 1 << 16, START_BYTES = 8, CHEAP_GAP_BYTES = 4096 };

struct array_reader {
    const char *path;
    int fd;
    array_layout layout;
    uint64_t size; /* of the file */
    uint64_t window_start, window_end;
    unsigned char window[WINDOW_BYTES];
};

static bool cannot_read(const array_reader *reader, mpc_error *error) {
    if (errno == ENODATA) {
        return stream_input_error(error, reader->path, "was cut short while it was being read");
    }
    return stream_input_error(error, reader->path, "cannot be read: %s", strerror(errno));
}

/* Validation and batches each pass over the file, which a pipe does not allow. */
static bool spool(array_reader *reader) {
    int copy = memfd_create("tacit-input", MFD_CLOEXEC);
    if (copy < 0) {
        return false;
    }
    int source = reader->fd;
    reader->fd = copy;
    bool copied = stream_copy(source, copy);
    int cause = errno;
    close(source);
    errno = cause;
    return copied;
}

static bool open_seekable(array_reader *reader, mpc_error *error) {
    struct stat status;
    reader->fd = open(reader->path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (reader->fd < 0 || fstat(reader->fd, &status) != 0) {
        return cannot_read(reader, error);
    }
    if (S_ISFIFO(status.st_mode)) {
        if (!spool(reader) || fstat(reader->fd, &status) != 0) {
            return cannot_read(reader, error);
        }
    } else if (!S_ISREG(status.st_mode)) {
        return stream_input_error(error, reader->path, "is a %s, not a file or a pipe",
                                  S_ISDIR(status.st_mode) ? "folder" : "device");
    }
    reader->size = (uint64_t)status.st_size;
    return true;
}

static bool read_header(array_reader *reader, mpc_error *error) {
    char start[START_BYTES] = {0};
    if (!stream_read_at(reader->fd, start, reader->size < START_BYTES ? reader->size : START_BYTES,
                        0)) {
        return cannot_read(reader, error);
    }
    if (memcmp(start, NPY_MAGIC, NPY_MAGIC_BYTES) == 0) {
        return npy_read_header(reader->fd, reader->path, &reader->layout, error);
    }
    const char *problem = "is not a .npy file; write it with numpy.save";
    if (reader->size == 0) {
        problem = "is empty";
    } else if (memcmp(start, "PK\3\4", 4) == 0 || memcmp(start, "PK\5\6", 4) == 0) {
        problem = "is a zip archive, such as .npz or .pt; write the one array with numpy.save";
    } else if (memcmp(start, "\x1f\x8b", 2) == 0) {
        problem = "is compressed; unpack it with gunzip";
    }
    return stream_input_error(error, reader->path, "%s", problem);
}

static bool check_size(const array_reader *reader, mpc_error *error) {
    const array_layout *layout = &reader->layout;
    uint64_t expected =
        layout->offset + array_count(layout->shape) * element_about(layout->type)->bytes;
    if (reader->size == expected) {
        return true;
    }
    return stream_input_error(
        error, reader->path, "is %s: it has %" PRIu64 " bytes, and its header promises %" PRIu64,
        reader->size < expected ? "truncated" : "too long, or holds several arrays", reader->size,
        expected);
}

array_reader *array_open(const char *path, mpc_error *error) {
    array_reader *reader = calloc(1, sizeof *reader);
    if (!reader) {
        error_no_memory(error);
        return NULL;
    }
    reader->path = path;
    if (!open_seekable(reader, error) || !read_header(reader, error) ||
        !check_size(reader, error)) {
        array_close(reader);
        return NULL;
    }
    return reader;
}

void array_close(array_reader *reader) {
    if (reader && reader->fd >= 0) {
        close(reader->fd);
    }
    free(reader);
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
    uint64_t wanted_end = read_ahead ? reader->size : offset + count * bytes;
    for (size_t i = 0; i < count; i++, offset += bytes) {
        if (offset < reader->window_start || offset >= reader->window_end) {
            size_t size = wanted_end - offset < WINDOW_BYTES ? wanted_end - offset : WINDOW_BYTES;
            reader->window_start = reader->window_end = offset;
            if (!stream_read_at(reader->fd, reader->window, size, offset)) {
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
    if (!layout->column_major || rows == 0) {
        return read_run(reader, (size_t)first * row_size, (size_t)rows * row_size, false, values,
                        1) ||
               cannot_read(reader, error);
    }
    size_t gap_bytes = (size_t)(all_rows - rows) * element_about(layout->type)->bytes;
    for (size_t column = 0; column < row_size; column++) {
        if (!read_run(reader, column * (size_t)all_rows + (size_t)first, (size_t)rows,
                      gap_bytes <= CHEAP_GAP_BYTES,
                      values + row_major_place(&layout->shape, column), row_size)) {
            return cannot_read(reader, error);
        }
    }
    return true;
}

#include "src/io/records.h"

#include <csv.h>
#include <inttypes.h>
#include <stdarg.h>

#include "mpc/array.h"
#include "src/io/stream.h"

enum { WINDOW_BYTES = 1 << 16, LONGEST_RECORD = 1 << 28 };

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

struct record_reader {
    const data_source *source;
    struct csv_parser parser;
    record_place next, start;
    uint64_t end, window_start, window_end;
    bool after_return;

    /* The current record. */
    ARRAY(char) text;
    ARRAY(int32_t) cells; /* where each starts in the text */
    int32_t width;
    bool complete, out_of_memory;

    char window[WINDOW_BYTES];
};

record_reader *records_open(const data_source *source) {
    record_reader *reader = calloc(1, sizeof *reader);
    if (reader) {
        reader->source = source;
        csv_init(&reader->parser, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL | CSV_EMPTY_IS_NULL);
        csv_set_blk_size(&reader->parser, WINDOW_BYTES);
    }
    return reader;
}

void records_close(record_reader *reader) {
    if (reader) {
        csv_free(&reader->parser);
        free(reader->text.items);
        free(reader->cells.items);
    }
    free(reader);
}

void records_seek(record_reader *reader, record_place place, uint64_t end) {
    /* A strict parser would not let go of an open quote. */
    int options = csv_get_opts(&reader->parser);
    csv_set_opts(&reader->parser, 0);
    csv_fini(&reader->parser, NULL, NULL, NULL);
    csv_set_opts(&reader->parser, (unsigned char)options);
    reader->next = place;
    reader->end = end;
    reader->window_start = reader->window_end = place.offset;
    reader->after_return = false;
}

void records_rewind(record_reader *reader, char delimiter) {
    bool marked = source_starts_with(reader->source, BYTE_ORDER_MARK);
    csv_set_delim(&reader->parser, (unsigned char)delimiter);
    records_seek(reader, (record_place){marked ? strlen(BYTE_ORDER_MARK) : 0, 1},
                 reader->source->size);
}

static size_t space_at(const char *text, size_t size) {
    if (size >= 2 && memcmp(text, NO_BREAK_SPACE, 2) == 0) {
        return 2;
    }
    return size && (*text == ' ' || *text == '\t');
}

static size_t space_before(const char *end, size_t size) {
    return size >= 2 && space_at(end - 2, 2) == 2 ? 2 : size && space_at(end - 1, 1);
}

static void add_cell(void *bytes, size_t size, void *context) {
    record_reader *reader = context;
    const char *text = bytes ? bytes : "";
    for (size_t space; (space = space_at(text, size)); size -= space) {
        text += space;
    }
    for (size_t space; (space = space_before(text + size, size));) {
        size -= space;
    }
    bool stored = ARRAY_PUSH(reader->cells, reader->text.count);
    for (size_t i = 0; stored && i <= size; i++) {
        stored = ARRAY_PUSH(reader->text, i < size ? text[i] : '\0');
    }
    reader->out_of_memory |= !stored;
    /* "" alone on a line is how a table of one column shows a missing value. */
    if (size || (bytes && reader->cells.count == 1)) {
        reader->width = reader->cells.count;
    } else if (reader->width == 1 && stored && !reader->text.items[0]) {
        reader->width = 0;
    }
}

static void end_record(int terminator, void *context) {
    (void)terminator;
    ((record_reader *)context)->complete = true;
}

bool record_error(const record_reader *reader, int64_t line, mpc_error *error, const char *problem,
                  ...) {
    char text[ERROR_TEXT_BYTES];
    va_list arguments;
    va_start(arguments, problem);
    vsnprintf(text, sizeof text, problem, arguments);
    va_end(arguments);
    return error_set_private(error, TACIT_BAD_FILE, "its table has a line that cannot be used",
                             "%.400s, line %" PRId64 "%s", reader->source->path, line, text);
}

static bool refuse_syntax(record_reader *reader, mpc_error *error) {
    if (csv_error(&reader->parser) != CSV_EPARSE) {
        return error_no_memory(error);
    }
    return record_error(reader, reader->start.line, error,
                        " has a stray or unclosed quote; a cell that holds quotes must be quoted, "
                        "with its own quotes doubled");
}

static bool fill_window(record_reader *reader) {
    uint64_t left = reader->end - reader->next.offset;
    reader->window_start = reader->next.offset;
    reader->window_end = reader->window_start + (left < WINDOW_BYTES ? left : WINDOW_BYTES);
    return stream_read_at(reader->source->fd, reader->window,
                          reader->window_end - reader->window_start, reader->window_start);
}

/* The parser gets at most a line at a time, so that it never runs on into the next record. */
static bool parse_line(record_reader *reader, mpc_error *error) {
    if (reader->next.offset == reader->window_end && !fill_window(reader)) {
        return source_cannot_read(reader->source, error);
    }
    const char *text = reader->window + (reader->next.offset - reader->window_start);
    size_t size = 0;
    char last;
    do {
        last = text[size++];
    } while (last && last != '\n' && last != '\r' &&
             reader->next.offset + size < reader->window_end);
    if (!last || reader->next.offset - reader->start.offset > LONGEST_RECORD) {
        return record_error(reader, reader->start.line, error, "%s",
                            last ? " is too long, or has an unclosed quote"
                                 : " holds a zero byte, so the file is damaged or is not text");
    }
    reader->next.offset += size;
    reader->next.line += last == '\r' || (last == '\n' && !(size == 1 && reader->after_return));
    reader->after_return = last == '\r';
    return csv_parse(&reader->parser, text, size, add_cell, end_record, reader) == size ||
           refuse_syntax(reader, error);
}

static bool parse_record(record_reader *reader, mpc_error *error) {
    reader->start = reader->next;
    reader->text.count = reader->cells.count = 0;
    reader->complete = reader->out_of_memory = false;
    while (!reader->complete && reader->next.offset < reader->end) {
        if (!parse_line(reader, error)) {
            return false;
        }
    }
    if (!reader->complete && csv_fini(&reader->parser, add_cell, end_record, reader) != 0) {
        return refuse_syntax(reader, error);
    }
    return !reader->out_of_memory || error_no_memory(error);
}

bool records_next(record_reader *reader, mpc_error *error) {
    reader->width = 0;
    while (reader->width == 0 && reader->next.offset < reader->end) {
        if (!parse_record(reader, error)) {
            return false;
        }
    }
    return reader->width > 0;
}

record_place record_start(const record_reader *reader) {
    return reader->start;
}

int32_t record_width(const record_reader *reader) {
    return reader->width;
}

int32_t record_cell_count(const record_reader *reader) {
    return reader->cells.count;
}

const char *record_cell(const record_reader *reader, int32_t column) {
    return column < reader->width ? reader->text.items + reader->cells.items[column] : "";
}

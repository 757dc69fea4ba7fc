#include "src/io/table.h"

#include <inttypes.h>
#include <stdio.h>

#include "src/io/spelling.h"
#include "src/io/stream.h"
#include "src/io/table_start.h"

enum { ABSENT = -1 };

struct data_table {
    const data_source *source;
    table_request request;
    record_reader *reader;
    table_start start;
    name_list header;
    int32_t id, target;    /* columns of the file, or ABSENT */
    ARRAY(int32_t) values; /* likewise */
    ARRAY(record_place) rows;
    int32_t first_row_cells;
    decimal_mark mark;
};

typedef struct {
    char text[112];
} column_text;

static column_text describe_column(const data_table *table, int32_t column) {
    column_text described;
    if (table->start.has_header) {
        snprintf(described.text, sizeof described.text, "column %d '%.80s'", column + 1,
                 name_at(&table->header, column));
    } else {
        snprintf(described.text, sizeof described.text, "column %d", column + 1);
    }
    return described;
}

static int32_t file_column(const data_table *table, table_part part, int32_t column) {
    return part == PART_TARGET ? table->target : table->values.items[column];
}

cell_place table_place(const data_table *table, table_part part, int64_t row, int32_t column) {
    cell_place place;
    snprintf(place.text, sizeof place.text, "line %" PRId64 " (row %" PRId64 "), %s",
             table->rows.items[row].line, row + 1,
             describe_column(table, file_column(table, part, column)).text);
    return place;
}

/* For a cell of the current record, which is that row. */
static bool refuse_cell(const data_table *table, int64_t row, int32_t column, const char *problem,
                        mpc_error *error) {
    const char *cell = record_cell(table->reader, column);
    int64_t line = record_start(table->reader).line;
    column_text where = describe_column(table, column);
    if (!*cell) {
        return record_error(table->reader, line, error,
                            " (row %" PRId64 "), %s is empty; fill it in, or remove the row",
                            row + 1, where.text);
    }
    return record_error(table->reader, line, error, " (row %" PRId64 "), %s: '%.60s' %s", row + 1,
                        where.text, cell, problem);
}

static bool read_header(data_table *table, mpc_error *error) {
    if (!records_next(table->reader, error)) {
        return stream_input_error(error, table->source->path, "changed while it was being read");
    }
    for (int32_t column = 0; column < table->start.width; column++) {
        const char *name = record_cell(table->reader, column);
        /* numpy.savetxt writes the header as a comment. */
        name += column == 0 && strncmp(name, "# ", 2) == 0 ? 2 : 0;
        if (!names_add(&table->header, name, strlen(name))) {
            return error_no_memory(error);
        }
        if (!*name && column > 0) {
            return record_error(table->reader, table->start.first.line, error,
                                ": the header has no name for column %d", column + 1);
        }
    }
    int32_t repeat = names_find_repeat(&table->header);
    if (repeat >= 0) {
        const char *name = name_at(&table->header, repeat);
        return record_error(table->reader, table->start.first.line, error,
                            ": columns %d and %d are both named '%.80s'",
                            names_find(&table->header, name) + 1, repeat + 1, name);
    }
    return true;
}

static int32_t find_column(const data_table *table, const char *wanted) {
    int32_t column = wanted ? names_find(&table->header, wanted) : ABSENT;
    if (column >= 0 || !wanted || wanted[strspn(wanted, "0123456789")]) {
        return column;
    }
    long position = strtol(wanted, NULL, 10);
    return position <= table->start.width ? (int32_t)position - 1 : ABSENT;
}

/* pandas writes its index without a name, and calls it "Unnamed: 0" once it has read it back. */
static bool is_index(const data_table *table, int32_t column) {
    const char *name = table->start.has_header ? name_at(&table->header, column) : NULL;
    return name && (!*name || (column <= 1 && strcmp(name, "Unnamed: 0") == 0));
}

static bool is_left_out(const data_table *table, int32_t column) {
    const name_list *ignored = table->request.ignored;
    for (int32_t i = 0; ignored && i < ignored->all.count; i++) {
        if (find_column(table, name_at(ignored, i)) == column) {
            return true;
        }
    }
    return column == table->id || column == table->target || is_index(table, column);
}

static bool assign_columns(data_table *table, mpc_error *error) {
    const table_request *request = &table->request;
    table->id = find_column(table, request->id);
    table->target = find_column(table, request->target);
    for (int32_t column = 0; column < table->start.width; column++) {
        if (!is_left_out(table, column) && !ARRAY_PUSH(table->values, column)) {
            return error_no_memory(error);
        }
    }
    bool bare_labels = request->labels == LABELS_IN_VALUES && table->values.count == 1;
    if (request->id && table->id == ABSENT && !bare_labels) {
        return stream_input_error(error, table->source->path, "has no column '%.80s' for --id%s",
                                  request->id,
                                  table->start.has_header ? "" : "; it has no header line");
    }
    return table->id == ABSENT || table->id != table->target ||
           stream_input_error(error, table->source->path,
                              "has one column as both the identifier and the target");
}

static bool holds_labels(const data_table *table, table_part part) {
    return table->request.labels == (part == PART_TARGET ? LABELS_IN_TARGET : LABELS_IN_VALUES);
}

static bool refuse_number(const data_table *table, table_part part, int64_t row, int32_t column,
                          mpc_error *error) {
    const table_request *request = &table->request;
    const char *cell = record_cell(table->reader, column);
    char problem[256] = "is not a number";
    size_t used = strlen(problem);
    char *advice = problem + used;
    size_t room = sizeof problem - used;
    if (number_or_alike(cell)) {
        snprintf(advice, room, "; write plain numbers, one to a cell, with none missing");
    } else if (holds_labels(table, part)) {
        snprintf(advice, room, "; list text labels with --classes A,B,...");
    } else if (row == 0 && request->target && table->target == ABSENT) {
        snprintf(advice, room, ", and no column is named '%.80s' for --target", request->target);
    } else if (row == 0) {
        snprintf(advice, room, "; --ignore leaves a column of text out%s",
                 table->start.has_header ? "" : ", and a header must have names only");
    }
    return refuse_cell(table, row, column, problem, error);
}

/* Gives the cell's value, or without `value` only notes how it is spelled. */
static bool take_cell(const data_table *table, table_part part, int64_t row, int32_t column,
                      spelling *seen, double *value, mpc_error *error) {
    const char *cell = record_cell(table->reader, column);
    if (table->request.classes && holds_labels(table, part)) {
        int32_t place = class_of_text(table->request.classes, cell);
        if (value) {
            *value = place;
        }
        return place >= 0 || refuse_cell(table, row, column, "is not one of --classes", error);
    }
    bool numeric = value ? number_read(cell, table->mark, value) != NUMBER_NONE
                         : spelling_note(seen, cell, record_start(table->reader).line, column);
    return numeric || refuse_number(table, part, row, column, error);
}

/* Where text is allowed, nothing else would notice a line of totals. */
static bool check_not_summary(const data_table *table, int64_t row, int32_t column,
                              mpc_error *error) {
    return !word_is_among(record_cell(table->reader, column),
                          "total totals total: subtotal sum mean average") ||
           refuse_cell(table, row, column, "looks like a summary of rows; remove it", error);
}

static bool check_id(const data_table *table, int64_t row, mpc_error *error) {
    const char *cell = record_cell(table->reader, table->id);
    return check_not_summary(table, row, table->id, error) &&
           ((*cell && !strpbrk(cell, "\r\n")) ||
            refuse_cell(table, row, table->id, "runs over several lines; check its quotes", error));
}

static bool check_width(const data_table *table, mpc_error *error) {
    int32_t cells = record_cell_count(table->reader), expected = table->start.width;
    const char *other = "the table";
    bool fits = record_width(table->reader) <= expected;
    /* A last column that may be empty would hide cells that have moved along. */
    int32_t count = table->values.count;
    if (fits && (count == 0 || table->values.items[count - 1] != expected - 1)) {
        other = "the first row";
        expected = table->first_row_cells;
        fits = cells == expected;
    }
    return fits || record_error(table->reader, record_start(table->reader).line, error,
                                " has %d cell%s, but %s has %d%s", cells, cells == 1 ? "" : "s",
                                other, expected,
                                table->start.delimiter == ',' && cells > expected
                                    ? "; a cell with a comma needs quotes"
                                    : "");
}

static bool check_row(const data_table *table, int64_t row, spelling *seen, mpc_error *error) {
    if (!check_width(table, error) || (table->target != 0 && !holds_labels(table, PART_VALUES) &&
                                       !check_not_summary(table, row, 0, error))) {
        return false;
    }
    for (int32_t i = 0; i < table->values.count; i++) {
        if (!take_cell(table, PART_VALUES, row, table->values.items[i], seen, NULL, error)) {
            return false;
        }
    }
    bool labelled = table->target != ABSENT && holds_labels(table, PART_TARGET);
    return (!labelled || take_cell(table, PART_TARGET, row, table->target, seen, NULL, error)) &&
           (table->id == ABSENT || check_id(table, row, error));
}

static bool settle_mark(data_table *table, const spelling *seen, mpc_error *error) {
    spelling_verdict verdict = spelling_decide(seen, table->start.delimiter);
    const witness *cell = verdict.unclear;
    table->mark = verdict.mark;
    if (!cell) {
        return true;
    }
    column_text where = describe_column(table, cell->column);
    if (verdict.rival) {
        return record_error(table->reader, cell->line, error,
                            ", %s: '%s' has another decimal mark than '%s' on line %" PRId64
                            "; use one mark throughout",
                            where.text, cell->text, verdict.rival->text, verdict.rival->line);
    }
    return record_error(table->reader, cell->line, error,
                        ", %s: '%s' may be a fraction or have a thousands separator; save the "
                        "table without such separators, or with another number of decimals than 3",
                        where.text, cell->text);
}

static bool scan_rows(data_table *table, mpc_error *error) {
    spelling seen = {0};
    while (records_next(table->reader, error)) {
        if (table->rows.count == 0) {
            table->first_row_cells = record_cell_count(table->reader);
        }
        if (!check_row(table, table->rows.count, &seen, error)) {
            return false;
        }
        if (!ARRAY_PUSH(table->rows, record_start(table->reader))) {
            return error_no_memory(error);
        }
    }
    if (table->rows.count == 0) {
        return stream_input_error(error, table->source->path,
                                  "is not a .npy or IDX file, and as a table it has no rows");
    }
    return !error_failed(error) && settle_mark(table, &seen, error);
}

static bool scan(data_table *table, mpc_error *error) {
    if (!table_find_start(table->reader, &table->request, &table->start, error)) {
        return false;
    }
    records_rewind(table->reader, table->start.delimiter);
    if (table->start.width) {
        records_seek(table->reader, table->start.first, table->source->size);
    }
    return (!table->start.has_header || read_header(table, error)) &&
           assign_columns(table, error) && scan_rows(table, error);
}

data_table *table_open(const data_source *source, const table_request *request, mpc_error *error) {
    data_table *table = calloc(1, sizeof *table);
    if (table) {
        *table =
            (data_table){.source = source, .request = *request, .reader = records_open(source)};
    }
    if (table && table->reader ? scan(table, error) : error_no_memory(error)) {
        return table;
    }
    table_close(table);
    return NULL;
}

void table_close(data_table *table) {
    if (table) {
        records_close(table->reader);
        names_free(&table->header);
        free(table->values.items);
        free(table->rows.items);
    }
    free(table);
}

int64_t table_rows(const data_table *table) {
    return table->rows.count;
}

int32_t table_columns(const data_table *table) {
    return table->values.count;
}

const char *table_column_name(const data_table *table, int32_t column) {
    return table->start.has_header ? name_at(&table->header, table->values.items[column]) : NULL;
}

bool table_has_id(const data_table *table) {
    return table->id != ABSENT;
}

bool table_has_target(const data_table *table) {
    return table->target != ABSENT;
}

bool table_reorder(data_table *table, const int32_t *order, mpc_error *error) {
    int32_t *columns = calloc((size_t)table->values.count + 1, sizeof *columns);
    if (!columns) {
        return error_no_memory(error);
    }
    for (int32_t i = 0; i < table->values.count; i++) {
        columns[i] = table->values.items[order[i]];
    }
    free(table->values.items);
    table->values.items = columns;
    table->values.capacity = table->values.count;
    return true;
}

/* Reads a row of the run [first, first + rows), in order. */
static bool load_row(data_table *table, int64_t row, int64_t first, int64_t rows,
                     mpc_error *error) {
    const record_place *places = table->rows.items;
    if (row == first) {
        bool to_end = first + rows == table->rows.count;
        records_seek(table->reader, places[row],
                     to_end ? table->source->size : places[first + rows].offset);
    }
    return (records_next(table->reader, error) &&
            record_start(table->reader).offset == places[row].offset) ||
           stream_input_error(error, table->source->path, "changed while it was being read");
}

bool table_read(data_table *table, table_part part, int64_t first, int64_t rows, double *values,
                mpc_error *error) {
    int32_t columns = part == PART_TARGET ? 1 : table->values.count;
    for (int64_t row = first; row < first + rows; row++) {
        if (!load_row(table, row, first, rows, error)) {
            return false;
        }
        for (int32_t i = 0; i < columns; i++) {
            if (!take_cell(table, part, row, file_column(table, part, i), NULL, values++, error)) {
                return false;
            }
        }
    }
    return true;
}

bool table_digest_ids(data_table *table, int64_t first, int64_t rows, mpc_digest *digest,
                      mpc_error *error) {
    digest_state state;
    digest_begin(&state);
    for (int64_t row = first; row < first + rows && load_row(table, row, first, rows, error);
         row++) {
        const char *id = record_cell(table->reader, table->id);
        digest_add(&state, id, strlen(id) + 1);
    }
    *digest = digest_end(&state);
    return !error_failed(error);
}

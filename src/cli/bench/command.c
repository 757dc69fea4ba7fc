#include <stdio.h>

#include "src/cli/bench/output.h"
#include "src/cli/bench/stages.h"
#include "src/cli/bench/work.h"
#include "src/cli/commands.h"
#include "src/cli/terminal.h"

/* Sets a bit for each chosen place in all_work. */
static bool choose_work(const settings *given, uint32_t *chosen) {
    const char *list = given->bench.work;
    *chosen = list ? 0 : UINT32_MAX;
    for (const char *name = list; name; name = strchr(name, ',') ? strchr(name, ',') + 1 : NULL) {
        size_t length = strcspn(name, ",");
        char known[256] = "";
        int i = 0;
        for (; all_work[i]; i++) {
            if (strlen(all_work[i]->name) == length && !strncmp(all_work[i]->name, name, length)) {
                break;
            }
            size_t used = strlen(known);
            snprintf(known + used, sizeof known - used, "%s%s", i ? ", " : "", all_work[i]->name);
        }
        if (!all_work[i]) {
            return usage_error(given, "there is no work '%.*s'; use %s", (int)length, name, known);
        }
        *chosen |= 1U << i;
    }
    return true;
}

/* `rows` is NULL for a table. A row that fails does not stop the others. */
static bool measure_work(row_bench *bench, int work, int64_t scale, json_t *rows) {
    const settings *given = bench->given;
    number_list counts = given->bench.parties.count ? given->bench.parties : (number_list){1, {2}};
    counts = all_work[work]->list_products ? (number_list){1, {1}} : counts;
    if (!row_bench_begin(bench, work, scale)) {
        return false;
    }
    bool ok = true;
    for (int i = 0; i < counts.count; i++) {
        if (!row_bench_measure(bench, counts.items[i])) {
            ok = false;
        } else if (!rows) {
            print_table_row(given, bench->row);
        } else if (json_array_append_new(rows, row_json(given, bench->row)) != 0) {
            ok = say("out of memory");
        }
    }
    return ok;
}

static bool measure_all(row_bench *bench, uint32_t chosen) {
    const settings *given = bench->given;
    json_t *document = given->bench.json ? document_json(given, &bench->row->rates) : NULL;
    if (!given->bench.json) {
        print_table_head(given, &bench->row->rates);
    } else if (!document) {
        return say("out of memory");
    }
    number_list scales = given->bench.scales.count ? given->bench.scales : (number_list){1, {1}};
    bool ok = true;
    for (int work = 0; all_work[work]; work++) {
        for (int i = 0; chosen >> work & 1 && i < scales.count; i++) {
            ok &= measure_work(bench, work, scales.items[i], json_object_get(document, "rows"));
        }
    }
    if (document) {
        json_dumpf(document, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(7));
        putchar('\n');
        json_decref(document);
    }
    return ok;
}

int command_bench(const settings *given) {
    uint32_t chosen;
    if (!choose_work(given, &chosen)) {
        return EXIT_USAGE;
    }
    row_bench bench;
    bool ok = seat_is_inherited()
                  ? row_bench_inherit(&bench, given) && measure_as_party(given, bench.row, bench.fd)
                  : row_bench_open(&bench, given) && measure_all(&bench, chosen);
    if (row_bench_is_stopped()) {
        ok = say("stopped by a signal");
    }
    row_bench_close(&bench);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

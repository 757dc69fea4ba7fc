#include "src/cli/bench/output.h"

#include <inttypes.h>
#include <stdio.h>

#include "mpc/link/system.h"
#include "src/cli/bench/work.h"
#include "src/cli/terminal.h"

#define COLUMNS "%-16s %7s %8s %9s %6s %9s %9s %6s %9s %9s %9s %8s\n"

static int compare_seconds(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

typedef struct {
    double median, range;
} summary;

static summary summarize(timings times) {
    int count = times.count;
    if (count == 0) {
        return (summary){0, 0};
    }
    qsort(times.seconds, (size_t)count, sizeof *times.seconds, compare_seconds);
    return (summary){(times.seconds[(count - 1) / 2] + times.seconds[count / 2]) / 2,
                     times.seconds[count - 1] - times.seconds[0]};
}

/* A dash stands for what was not measured. */
static short_text milliseconds(double seconds) {
    short_text result = {"-"};
    if (seconds > 0) {
        snprintf(result.text, sizeof result.text, "%.*f ms", seconds < 0.1, seconds * 1e3);
    }
    return result;
}

static short_text whole_text(uint64_t number) {
    short_text result;
    snprintf(result.text, sizeof result.text, "%" PRIu64, number);
    return result;
}

static int64_t batch_of(const settings *given, const bench_row *row) {
    return row->scale * work_rows(all_work[row->work], given->bench.small);
}

void print_table_head(const settings *given, const machine_rates *rates) {
    printf("%s and %s kernels. One core does ", count_text(share_of_cores(1), "core", "cores").text,
           rates->kernels);
    if (rates->multiply_adds > 0) {
        printf("%.1f G multiply-adds a second, or ", rates->multiply_adds / 1e9);
    }
    printf("%.1f GB/s of AES-GCM, or %.1f GB/s of TCP.%s\n\n", rates->cipher_bytes / 1e9,
           rates->socket_bytes / 1e9, given->bench.small ? " The inputs are tiny." : "");
    printf(COLUMNS, "work", "parties", "batch", "median", "spread", "online", "floor", "rounds",
           "a party", "dealer", "memory", "set-up");
}

void print_table_row(const settings *given, const bench_row *row) {
    const bench_work *work = all_work[row->work];
    summary whole = summarize(row->whole);
    short_text spread = {"-"};
    if (row->whole.count > 1) {
        snprintf(spread.text, sizeof spread.text, "%.0f%%", 100 * whole.range / whole.median);
    }
    printf(COLUMNS, work->name, whole_text((uint64_t)row->parties).text,
           whole_text((uint64_t)batch_of(given, row)).text, milliseconds(whole.median).text,
           spread.text, milliseconds(summarize(row->online).median).text,
           milliseconds(row->floor_seconds).text, whole_text(row->cost.rounds).text,
           bytes_text(row->cost.party_bytes).text, bytes_text(row->cost.dealer_bytes).text,
           bytes_text(row->peak_bytes).text, milliseconds(row->setup_seconds).text);
    if (work->list_products) {
        printf("  %.1f G multiply-adds a second", (double)row->multiply_adds / whole.median / 1e9);
        if (row->floor_seconds > 0) {
            printf(", %.0f%% of the peak", 100 * row->floor_seconds / whole.median);
        }
        putchar('\n');
    }
}

static json_t *positive_json(double number) {
    return number > 0 ? json_real(number) : json_null();
}

static json_t *count_json(int64_t count) {
    return count > 0 ? json_integer(count) : json_null();
}

json_t *document_json(const settings *given, const machine_rates *rates) {
    const tacit_options *options = &given->options;
    bool on_gpu = options->device == TACIT_DEVICE_CUDA;
    const char *gemm = options->gemm == TACIT_GEMM_FP64   ? "fp64"
                       : options->gemm == TACIT_GEMM_INT8 ? "int8"
                                                          : "auto";
    return json_pack("{s:s, s:b, s:s, s:s?, s:s, s:i, s:o, s:{s:o, s:f, s:f}, s:[]}", "version",
                     TACIT_VERSION, "small", given->bench.small, "device", on_gpu ? "cuda" : "cpu",
                     "gemm", on_gpu ? gemm : NULL, "kernels", rates->kernels, "cores",
                     (int)share_of_cores(1), "threads", count_json(options->threads), "rates",
                     "multiply_adds_per_second", positive_json(rates->multiply_adds),
                     "aes_gcm_bytes_per_second", rates->cipher_bytes, "tcp_bytes_per_second",
                     rates->socket_bytes, "rows");
}

static json_t *list_json(const double *numbers, int count) {
    json_t *list = json_array();
    for (int i = 0; i < count; i++) {
        json_array_append_new(list, json_real(numbers[i]));
    }
    return list;
}

json_t *row_json(const settings *given, const bench_row *row) {
    const bench_work *work = all_work[row->work];
    return json_pack(
        "{s:s, s:i, s:I, s:I, s:o, s:o, s:o, s:f, s:o, s:I, s:I, s:I, s:I, s:I, s:{s:s, s:f, s:o}}",
        "work", work->name, "parties", row->parties, "scale", (json_int_t)row->scale, "batch",
        (json_int_t)batch_of(given, row), "frac_bits", count_json(row->frac_bits), "seconds",
        list_json(row->whole.seconds, row->whole.count), "online_seconds",
        list_json(row->online.seconds, row->online.count), "setup_seconds", row->setup_seconds,
        "floor_seconds", positive_json(row->floor_seconds), "rounds", (json_int_t)row->cost.rounds,
        "party_bytes", (json_int_t)row->cost.party_bytes, "dealer_bytes",
        (json_int_t)row->cost.dealer_bytes, "multiply_adds", (json_int_t)row->multiply_adds,
        "peak_memory_bytes", (json_int_t)row->peak_bytes, "check", "against",
        work->list_products  ? "freivalds"
        : work->in_the_clear ? "floating-point"
                             : "simulation",
        "error", row->error, "sample", list_json(row->sample, row->sample_count));
}

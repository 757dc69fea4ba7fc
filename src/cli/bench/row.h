/* One row of the benchmark. It lives in memory that all the processes which measure it share. */
#ifndef SRC_CLI_BENCH_ROW_H
#define SRC_CLI_BENCH_ROW_H

#include "mpc/cost.h"
#include "src/cli/arguments.h"

enum { ROW_SAMPLES = 16 };
/* Holds the number of an inherited descriptor, whose file has a row and then the expected answer.
 */
#define ROW_VARIABLE "TACIT_BENCH_FD"

typedef struct {
    int count;
    double seconds[BENCH_MOST_RUNS];
} timings;

/* Of one core, in a second. */
typedef struct {
    double multiply_adds; /* 0 on a GPU */
    double cipher_bytes;  /* encrypted or decrypted */
    double socket_bytes;  /* both sent and received */
    char kernels[32];
} machine_rates;

typedef struct {
    machine_rates rates;
    int work; /* its place in all_work */
    int parties, frac_bits;
    int64_t scale;

    size_t expected_count;
    double error;
    int sample_count;
    double sample[ROW_SAMPLES];

    timings whole, online;
    double setup_seconds, floor_seconds;
    mpc_cost cost;       /* of one run */
    uint64_t wire_bytes; /* that all processes send in one run */
    uint64_t multiply_adds;
    uint64_t stock_bytes; /* that the dealer sends from start to end */
    uint64_t peak_bytes;
} bench_row;

static inline int bench_runs(const settings *given) {
    return given->bench.runs ? given->bench.runs : 5;
}

/* Each of these runs in a process of its own, and says why if it fails. */
bool measure_rates(const settings *given, machine_rates *rates);
bool write_expected_answer(const settings *given, bench_row *row, int fd);
bool measure_as_party(const settings *given, bench_row *row, int fd);
bool measure_ring_kernels(const settings *given, bench_row *row);

#endif

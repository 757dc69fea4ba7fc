#include "src/cli/bench/stages.h"

#include <ftw.h>
#include <math.h>
#include <sodium.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <sys/wait.h>

#include "mpc/link/system.h"
#include "protocols/prepare.h"
#include "src/cli/bench/work.h"
#include "src/cli/supervisor.h"
#include "src/cli/terminal.h"

typedef bool stage(const settings *local, bench_row *row, int fd);

static volatile sig_atomic_t running_child, stopped;

static void stop(int number) {
    stopped = 1;
    if (running_child > 0) {
        kill(running_child, number);
    }
}

bool row_bench_is_stopped(void) {
    return stopped;
}

/* *peak_bytes gets the most that the child or any of its own had resident. */
static bool in_child(const row_bench *self, const settings *local, stage *run,
                     uint64_t *peak_bytes) {
    if (stopped || fflush(stdout) != 0) {
        return false;
    }
    pid_t pid = fork_mortal();
    if (pid == 0) {
        signal(SIGINT, SIG_DFL);
        signal(SIGTERM, SIG_DFL);
        _exit(run(local, self->row, self->fd) ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    running_child = pid;
    int status = 0;
    struct rusage usage = {0};
    bool ended = pid > 0 && wait4(pid, &status, 0, &usage) == pid;
    running_child = 0;
    if (!ended) {
        return say("cannot start a process: %s", strerror(errno));
    }
    if (peak_bytes) {
        *peak_bytes = (uint64_t)usage.ru_maxrss * 1024;
    }
    if (WIFSIGNALED(status) && !stopped) {
        say("a measurement died of signal %d (%s)", WTERMSIG(status), strsignal(WTERMSIG(status)));
    }
    return status == 0;
}

static bool rates_stage(const settings *local, bench_row *row, int fd) {
    (void)fd;
    return measure_rates(local, &row->rates);
}

static bool ring_stage(const settings *local, bench_row *row, int fd) {
    (void)fd;
    return measure_ring_kernels(local, row);
}

static bool parties_stage(const settings *local, bench_row *row, int fd) {
    (void)row;
    char number[16];
    snprintf(number, sizeof number, "%d", fd);
    return (setenv(ROW_VARIABLE, number, 1) == 0 || say("out of memory")) &&
           supervise(local) == EXIT_SUCCESS;
}

static bool prepare_stage(const settings *local, bench_row *row, int fd) {
    (void)fd;
    mpc_seat seat = {.parties = row->parties,
                     .rank = row->parties,
                     .listen_fd = -1,
                     .device = local->options.device,
                     .gemm = local->options.gemm,
                     .threads = share_of_cores(1)};
    signal(SIGXFSZ, SIG_IGN);
    FILE *plan = fdopen(local->prepared.plan_fd, "r");
    mpc_error error = {0};
    if (!plan || sodium_init() < 0) {
        return say("cannot prepare randomness: %s", strerror(errno));
    }
    return prepare_run(&seat, plan, local->prepared.folder, &(prepared_run){0}, &error) ||
           say("%s", error.message);
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place) {
    (void)info, (void)kind, (void)place;
    return remove(path);
}

static bool measure_online(const row_bench *self, settings local) {
    const char *temporary = getenv("TMPDIR");
    temporary = temporary && *temporary ? temporary : "/tmp";
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/tacit-bench-XXXXXX", temporary);
    struct statvfs disk;
    if (statvfs(temporary, &disk) != 0 || !mkdtemp(folder)) {
        return say("cannot write to %s: %s; set TMPDIR, or add --no-online", temporary,
                   strerror(errno));
    }
    local.command = COMMAND_BENCH;
    local.prepared.folder = folder;
    bool ok = true;
    if (self->row->stock_bytes > (uint64_t)disk.f_bavail * disk.f_frsize / 2) {
        say("%s: no online time, since its %s of randomness would take over half of the room in %s",
            all_work[self->row->work]->name, bytes_text(self->row->stock_bytes).text, temporary);
    } else {
        ok = in_child(self, &local, prepare_stage, NULL) &&
             in_child(self, &local, parties_stage, NULL);
    }
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    return ok;
}

/* The timed runs are also the rehearsal for the online ones. */
static bool measure_parties(const row_bench *self) {
    settings local = *self->given;
    local.parties = self->row->parties;
    if (local.bench.no_online) {
        return in_child(self, &local, parties_stage, &self->row->peak_bytes);
    }
    local.command = COMMAND_PREPARE;
    local.prepared.plan_fd = memfd_create("plan", MFD_CLOEXEC);
    if (local.prepared.plan_fd < 0) {
        return say("cannot store the plan: %s", strerror(errno));
    }
    bool ok = in_child(self, &local, parties_stage, &self->row->peak_bytes) &&
              measure_online(self, local);
    close(local.prepared.plan_fd);
    return ok;
}

static double floor_seconds(const bench_row *row, uint32_t cores) {
    const machine_rates *rates = &row->rates;
    double products = rates->multiply_adds ? (double)row->multiply_adds / rates->multiply_adds : 0;
    double per_byte = 2 / rates->cipher_bytes + 1 / rates->socket_bytes;
    return (products + (double)row->wire_bytes * per_byte) / cores;
}

bool row_bench_measure(row_bench *self, int parties) {
    bench_row *row = self->row;
    *row = (bench_row){.rates = row->rates,
                       .work = row->work,
                       .parties = parties,
                       .scale = row->scale,
                       .expected_count = row->expected_count};
    bool alone = all_work[row->work]->list_products != NULL;
    bool ok =
        alone ? in_child(self, self->given, ring_stage, &row->peak_bytes) : measure_parties(self);
    uint32_t cores = share_of_cores(1), threads = self->given->options.threads;
    row->floor_seconds = floor_seconds(row, alone && threads && threads < cores ? threads : cores);
    return ok;
}

static bool cut_to_row(int fd) {
    return (ftruncate(fd, sizeof(bench_row)) == 0 && lseek(fd, 0, SEEK_END) >= 0) ||
           say("cannot share memory: %s", strerror(errno));
}

bool row_bench_begin(row_bench *self, int work, int64_t scale) {
    self->row->work = work;
    self->row->scale = scale;
    return all_work[work]->list_products ||
           (cut_to_row(self->fd) && in_child(self, self->given, write_expected_answer, NULL));
}

static bool map_row(row_bench *self) {
    void *shared = mmap(NULL, sizeof(bench_row), PROT_READ | PROT_WRITE, MAP_SHARED, self->fd, 0);
    self->row = shared == MAP_FAILED ? NULL : shared;
    return self->row || say("cannot share memory: %s", strerror(errno));
}

bool row_bench_open(row_bench *self, const settings *given) {
    *self = (row_bench){.given = given, .fd = memfd_create("row", 0)};
    signal(SIGCHLD, SIG_DFL);
    /* These let the prepared randomness be removed. */
    signal(SIGINT, stop);
    signal(SIGTERM, stop);
    return cut_to_row(self->fd) && map_row(self) && in_child(self, given, rates_stage, NULL);
}

bool row_bench_inherit(row_bench *self, const settings *given) {
    const char *number = getenv(ROW_VARIABLE);
    *self = (row_bench){.given = given, .fd = number ? (int)strtol(number, NULL, 10) : -1};
    return number ? map_row(self) : say("bench starts its own parties; run it without a launcher");
}

void row_bench_close(row_bench *self) {
    if (self->row) {
        munmap(self->row, sizeof *self->row);
    }
    if (self->fd >= 0) {
        close(self->fd);
    }
}

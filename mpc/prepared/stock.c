#include "mpc/prepared/stock.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "mpc/array.h"
#include "mpc/link/system.h"

#define RUN "run-"
#define DRAFT "draft-"
#define MARK "used-"
#define NUMBER_DIGITS 16

typedef struct {
    char text[32];
} file_name;

static file_name name_of(const char *kind, uint64_t number) {
    file_name name;
    snprintf(name.text, sizeof name.text, "%s%0*" PRIu64, kind, NUMBER_DIGITS, number);
    return name;
}

/* NO_RUN for any other name. */
static uint64_t number_in(const char *name, const char *kind) {
    size_t start = strlen(kind);
    bool matches = strncmp(name, kind, start) == 0 &&
                   strspn(name + start, "0123456789") == NUMBER_DIGITS &&
                   !name[start + NUMBER_DIGITS];
    return matches ? strtoull(name + start, NULL, 10) : NO_RUN;
}

static bool fail(const mpc_stock *stock, const char *verb, mpc_error *error) {
    char for_peers[256];
    const char *cause = strerror(errno);
    snprintf(for_peers, sizeof for_peers, "it cannot %s its prepared randomness: %s", verb, cause);
    return error_set_private(error, TACIT_BAD_FILE, for_peers,
                             "cannot %s the prepared randomness in %.600s: %s", verb, stock->path,
                             cause);
}

bool stock_open(mpc_stock *stock, const char *folder, int rank, bool creates, mpc_error *error) {
    snprintf(stock->path, sizeof stock->path, "%s/party-%d", folder, rank);
    bool there = !creates || ((mkdir(folder, 0700) == 0 || errno == EEXIST) &&
                              (mkdir(stock->path, 0700) == 0 || errno == EEXIST));
    stock->fd = there ? open(stock->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    return stock->fd >= 0 || fail(stock, creates ? "write" : "open", error);
}

void stock_close(mpc_stock *stock) {
    if (stock->fd >= 0) {
        flock(stock->fd, LOCK_UN); /* a forked child may hold the descriptor too */
        close(stock->fd);
        stock->fd = -1;
    }
}

static int create(const mpc_stock *stock, file_name name) {
    return openat(stock->fd, name.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

int stock_draft(const mpc_stock *stock, uint64_t number, mpc_error *error) {
    int fd = create(stock, name_of(DRAFT, number));
    /* Only a draft's maker publishes it, so no run of this number can appear later. */
    if (fd >= 0 && faccessat(stock->fd, name_of(RUN, number).text, F_OK, 0) == 0) {
        close(fd);
        unlinkat(stock->fd, name_of(DRAFT, number).text, 0);
        fd = -1;
        errno = EEXIST;
    }
    if (fd < 0) {
        fail(stock, "write", error);
    }
    return fd;
}

bool stock_publish(const mpc_stock *stock, uint64_t number, mpc_error *error) {
    file_name draft = name_of(DRAFT, number), run = name_of(RUN, number);
    return (renameat(stock->fd, draft.text, stock->fd, run.text) == 0 && fsync(stock->fd) == 0) ||
           fail(stock, "write", error);
}

void stock_withdraw(const mpc_stock *stock, uint64_t number) {
    unlinkat(stock->fd, name_of(DRAFT, number).text, 0);
    unlinkat(stock->fd, name_of(RUN, number).text, 0);
}

bool stock_lock(const mpc_stock *stock, double seconds, mpc_error *error) {
    double deadline = monotonic_seconds() + seconds;
    while (flock(stock->fd, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK && errno != EINTR) {
            return fail(stock, "lock", error);
        }
        if (monotonic_seconds() > deadline) {
            return error_set(error, TACIT_BAD_FILE,
                             "another process has kept the prepared randomness locked for %g s",
                             seconds);
        }
        usleep(2000);
    }
    return true;
}

typedef ARRAY(uint64_t) numbers;

static bool list(const mpc_stock *stock, const char *kind, numbers *found, mpc_error *error) {
    int fd = openat(stock->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = fd >= 0 ? fdopendir(fd) : NULL;
    if (!folder) {
        fail(stock, "list", error);
        if (fd >= 0) {
            close(fd);
        }
        return false;
    }
    bool ok = true;
    errno = 0;
    for (const struct dirent *entry; ok && (entry = readdir(folder)); errno = 0) {
        uint64_t number = number_in(entry->d_name, kind);
        ok = number == NO_RUN || ARRAY_PUSH(*found, number) || error_no_memory(error);
    }
    ok = ok && (errno == 0 || fail(stock, "list", error));
    closedir(folder);
    return ok;
}

bool stock_look(const mpc_stock *stock, stock_survey *survey, mpc_error *error) {
    numbers marks = {0}, runs = {0};
    bool ok = list(stock, MARK, &marks, error) && list(stock, RUN, &runs, error);
    uint64_t mark = 0;
    for (int32_t i = 0; i < marks.count; i++) {
        mark = marks.items[i] > mark ? marks.items[i] : mark;
    }
    *survey = (stock_survey){.next = NO_RUN, .highest = mark};
    for (int32_t i = 0; i < runs.count; i++) {
        uint64_t number = runs.items[i];
        *(number > mark ? &survey->unspent : &survey->spent) += 1;
        survey->next = number > mark && number < survey->next ? number : survey->next;
        survey->highest = number > survey->highest ? number : survey->highest;
    }
    free(marks.items);
    free(runs.items);
    return ok;
}

int stock_read(const mpc_stock *stock, uint64_t number, mpc_error *error) {
    int fd = openat(stock->fd, name_of(RUN, number).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT) {
        error_set(error, TACIT_INVALID,
                  "%s is missing from the prepared randomness, and another party is due to use it; "
                  "copy every party its folder from the same `tacit prepare`",
                  name_of(RUN, number).text);
    } else if (fd < 0) {
        fail(stock, "open", error);
    }
    return fd;
}

static void remove_before(const mpc_stock *stock, const char *kind, uint64_t number) {
    numbers found = {0};
    list(stock, kind, &found, &(mpc_error){0});
    for (int32_t i = 0; i < found.count; i++) {
        if (found.items[i] < number) {
            unlinkat(stock->fd, name_of(kind, found.items[i]).text, 0);
        }
    }
    free(found.items);
}

bool stock_spend(const mpc_stock *stock, uint64_t number, mpc_error *error) {
    int mark = create(stock, name_of(MARK, number));
    bool ok = (mark >= 0 && fsync(mark) == 0 &&
               unlinkat(stock->fd, name_of(RUN, number).text, 0) == 0 && fsync(stock->fd) == 0) ||
              fail(stock, "record the use of", error);
    if (mark >= 0) {
        close(mark);
    }
    if (ok) {
        remove_before(stock, RUN, number);
        remove_before(stock, MARK, number);
    }
    return ok;
}

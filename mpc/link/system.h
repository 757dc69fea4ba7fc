/* The clock, the threads and the cores. */
#ifndef MPC_LINK_SYSTEM_H
#define MPC_LINK_SYSTEM_H

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>
#include <unistd.h>

static inline double monotonic_seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* Starts a thread that leaves all signals to the program's own. Sets errno if it fails. */
static inline bool start_quiet_thread(pthread_t *thread, void *(*run)(void *), void *context) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = pthread_create(thread, NULL, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = code;
    return code == 0;
}

/* The threads for each of that many processes on this machine. */
static inline uint32_t share_of_cores(int processes) {
    cpu_set_t cores;
    int count = sched_getaffinity(0, sizeof cores, &cores) == 0
                    ? CPU_COUNT(&cores)
                    : (int)sysconf(_SC_NPROCESSORS_ONLN);
    return count > processes ? (uint32_t)(count / processes) : 1;
}

#endif

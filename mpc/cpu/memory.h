/* The CPU backend's allocations. */
#ifndef MPC_CPU_MEMORY_H
#define MPC_CPU_MEMORY_H

#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>

#define LINE_BYTES 64
#define HUGE_PAGE_BYTES ((size_t)2 << 20)

/* Starts on a cache line, and goes back with free. NULL if there is no memory. */
static inline void *allocate_lines(size_t bytes) {
    bool huge = bytes >= HUGE_PAGE_BYTES;
    void *memory = NULL;
    if (posix_memalign(&memory, huge ? HUGE_PAGE_BYTES : LINE_BYTES, bytes ? bytes : 1) != 0) {
        return NULL;
    }
#ifdef MADV_HUGEPAGE
    if (huge) {
        /* Only advice: without it the memory works, at 512 times the page faults. */
        (void)madvise(memory, bytes - bytes % HUGE_PAGE_BYTES, MADV_HUGEPAGE);
    }
#endif
    return memory;
}

#endif

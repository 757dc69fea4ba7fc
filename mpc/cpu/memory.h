/* The CPU backend's allocations. */
#ifndef MPC_CPU_MEMORY_H
#define MPC_CPU_MEMORY_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, bytes) ((void)0)
#endif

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

/* For tensors, which come and go. glibc's posix_memalign cannot reuse a freed block of the same
 * size, so a training loop would leave several copies of the model lying in the heap. */
static inline uint64_t *allocate_words(size_t bytes) {
    char *block = malloc(bytes + LINE_BYTES);
    if (!block) {
        return NULL;
    }
    size_t skipped = LINE_BYTES - (uintptr_t)block % LINE_BYTES;
    char *start = block + skipped;
    start[-1] = (char)skipped;
    ASAN_POISON_MEMORY_REGION(block, skipped);
    ASAN_POISON_MEMORY_REGION(start + bytes, LINE_BYTES - skipped);
    size_t before_page = -(uintptr_t)start % HUGE_PAGE_BYTES;
    if (bytes >= before_page + HUGE_PAGE_BYTES) {
        size_t pages = (bytes - before_page) / HUGE_PAGE_BYTES;
        (void)madvise(start + before_page, pages * HUGE_PAGE_BYTES, MADV_HUGEPAGE);
    }
    return (uint64_t *)start;
}

static inline void release_words(uint64_t *words) {
    char *start = (char *)words;
    if (start) {
        ASAN_UNPOISON_MEMORY_REGION(start - 1, 1);
        free(start - start[-1]);
    }
}

#endif

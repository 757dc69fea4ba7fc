/* The plain content of an input file, which can be read in any order and more than once. */
#ifndef SRC_IO_SOURCE_H
#define SRC_IO_SOURCE_H

#include <stdint.h>

#include "mpc/error.h"

enum { SOURCE_START_BYTES = 512 };

typedef struct {
    const char *path; /* borrowed */
    int fd;
    uint64_t size;
    char start[SOURCE_START_BYTES]; /* padded with zeros */
} data_source;

/* A pipe's content, gzip's and UTF-16 text go into memory, since secrets must not reach a disk.
 * Close the source even if this fails. */
bool source_open(data_source *source, const char *path, mpc_error *error);
void source_close(data_source *source);

#define source_starts_with(source, literal)                                                        \
    ((source)->size >= sizeof(literal) - 1 &&                                                      \
     memcmp((source)->start, literal, sizeof(literal) - 1) == 0)

/* Words the failure that errno holds. Returns false. */
bool source_cannot_read(const data_source *source, mpc_error *error);

#endif

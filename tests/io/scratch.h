/* Files for tests. These assert, so they are for the main thread. */
#ifndef TESTS_IO_SCRATCH_H
#define TESTS_IO_SCRATCH_H

#include "src/io/array_layout.h"

/* A suite's .init and .fini: each test works in an empty folder of its own. */
void scratch_enter(void);
void scratch_leave(void);
/* The folder's names, hidden ones too, sorted and each followed by a space. */
const char *scratch_listing(void);

typedef struct {
    size_t size;
    char bytes[1 << 14]; /* followed by a zero */
} small_file;

small_file read_file(const char *path);
void write_file(const char *path, const void *bytes, size_t size);

typedef struct {
    element_type type;
    tacit_shape shape;
    size_t count;
    double values[1024];
} small_array;

small_array read_array(const char *path);
void write_array(const char *path, element_type type, tacit_shape shape, const double *values);

#define expect_text(text, part)                                                                    \
    cr_expect(strstr(text, part), "\"%s\" is missing from:\n%s", part, text)
#define expect_no_text(text, part)                                                                 \
    cr_expect(!strstr(text, part), "\"%s\" should not be in:\n%s", part, text)

#endif

/* The numeric types that files hold, and their conversion to and from double. */
#ifndef SRC_IO_ELEMENT_H
#define SRC_IO_ELEMENT_H

#include <stdbool.h>
#include <stddef.h>

#include "tacit/tensor.h"

typedef enum {
    ELEMENT_BOOL,
    ELEMENT_INT8,
    ELEMENT_INT16,
    ELEMENT_INT32,
    ELEMENT_INT64,
    ELEMENT_UINT8,
    ELEMENT_UINT16,
    ELEMENT_UINT32,
    ELEMENT_UINT64,
    ELEMENT_FLOAT16,
    ELEMENT_FLOAT32,
    ELEMENT_FLOAT64,
    ELEMENT_TYPES,
} element_type;

typedef struct {
    const char *name;
    char kind; /* NumPy's letter: b, i, u or f */
    size_t bytes;
    tacit_type held_as;
    double least, beyond; /* the type holds values in [least, beyond) */
} element_facts;

const element_facts *element_about(element_type type);
/* The type that holds every value of such a tensor. */
element_type element_widest(tacit_type type);

/* A 64-bit integer beyond 2^53 is rounded, which leaves it far above any input limit. */
double element_decode(element_type type, bool big_endian, const unsigned char *bytes);
/* Writes the nearest value, little-endian. False if an integer type cannot hold it. */
bool element_encode(element_type type, double value, unsigned char *bytes);

#endif

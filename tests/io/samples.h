/* The fixtures that make_fixtures.py writes in every type. */
#ifndef TESTS_IO_SAMPLES_H
#define TESTS_IO_SAMPLES_H

#include <stdio.h>

#include "src/io/element.h"

#define FIXTURE(name) TEST_SOURCE_ROOT "/tests/io/fixtures/" name
#define SAMPLE_VALUES 24

typedef struct {
    char text[sizeof FIXTURE("") + 32];
} sample_path;

static inline sample_path sample_file(element_type type, bool big_fortran) {
    sample_path path;
    snprintf(path.text, sizeof path.text, "%s%s%s.npy", FIXTURE(""), element_about(type)->name,
             big_fortran ? "_big_fortran" : "");
    return path;
}

static inline double sample_value(element_type type, int index) {
    static const double reals[][4] = {
        {65504, -100, 5.1015625, -0.25},
        {1e9F, -99.9995F, 5.1F, -0.25},
        {1e9, -99.9995, 5.1, -0.25},
    };
    static const double integers[][2] = {
        {127, -128}, {32767, -32768}, {1e9, -1e9}, {1e9, -1e9},
        {255, 0},    {65535, 0},      {1e9, 0},    {1e9, 0},
    };
    if (type == ELEMENT_BOOL) {
        return index % 5 == 0;
    }
    if (type >= ELEMENT_FLOAT16) {
        return index < 4 ? reals[type - ELEMENT_FLOAT16][index] : index / 4.0;
    }
    return index < 2 ? integers[type - ELEMENT_INT8][index] : index;
}

#endif

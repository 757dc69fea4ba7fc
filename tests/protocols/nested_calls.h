#ifndef TESTS_PROTOCOLS_NESTED_CALLS_H
#define TESTS_PROTOCOLS_NESTED_CALLS_H

#include "tacit/ops.h"

/* 2 * 3 - relu(5 * 7) */
tacit_tensor nested_calls_by_gcc(tacit_party *p);
tacit_tensor nested_calls_by_clang(tacit_party *p);

#ifndef NESTED_CALLS
#define NESTED_CALLS nested_calls_by_gcc
#endif

#endif

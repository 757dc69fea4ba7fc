/* Compiled once by GCC and once by Clang, which evaluate these arguments in opposite orders. */
#include "tests/protocols/nested_calls.h"

static tacit_tensor number(tacit_party *party, const char *name, int owner, double value) {
    return tacit_input(party, name, owner, TACIT_SCALAR, &value);
}

tacit_tensor NESTED_CALLS(tacit_party *p) {
    return tacit_sub(tacit_mul(number(p, "a", 0, 2), number(p, "b", 1, 3)),
                     tacit_relu(tacit_mul(number(p, "c", 0, 5), number(p, "d", 1, 7))));
}

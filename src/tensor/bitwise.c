/* Bitwise operations: all follow from AND, XOR and shifts. */
#include "tacit/bitwise.h"

#include <math.h>

#include "src/tensor/nodes.h"

static graph_node *integer_operand(recorder *r, graph_node *x) {
    if (x->spec.type != TACIT_REAL) {
        return x;
    }
    const double *values = exact_values(x);
    bool whole = values != NULL;
    for (int64_t i = 0; whole && i < count_of(x); i++) {
        whole = values[i] == floor(values[i]);
    }
    return whole ? retype(r, rescale(r, x, 0), TACIT_INTEGER)
                 : refuse(r, TACIT_INVALID, "reals have no bits; tacit_cast makes integers");
}

static bool are_booleans(const graph_node *a, const graph_node *b) {
    return a->spec.type == TACIT_BOOLEAN && b->spec.type == TACIT_BOOLEAN;
}

static graph_node *gate(recorder *r, graph_op op, graph_node *a, graph_node *b) {
    node_spec spec = spec_for(op, broadcast_shapes(r, shape_of(a), shape_of(b)), TACIT_INTEGER, 0);
    a = integer_operand(r, a);
    return record(r, &spec, (graph_node *[]){a, integer_operand(r, b)}, 2);
}

static graph_node *bitwise_not(recorder *r, graph_node *x) {
    return x->spec.type == TACIT_BOOLEAN ? logical_not(r, x)
                                         : gate(r, OP_XOR, x, public_word(r, TACIT_INTEGER, 0, -1));
}

static graph_node *bitwise_and(recorder *r, graph_node *a, graph_node *b) {
    return are_booleans(a, b) ? logical_and(r, a, b) : gate(r, OP_AND, a, b);
}

static graph_node *bitwise_xor(recorder *r, graph_node *a, graph_node *b) {
    return are_booleans(a, b) ? logical_xor(r, a, b) : gate(r, OP_XOR, a, b);
}

static graph_node *bitwise_or(recorder *r, graph_node *a, graph_node *b) {
    if (are_booleans(a, b)) {
        return logical_or(r, a, b);
    }
    return gate(r, OP_XOR, gate(r, OP_XOR, a, b), gate(r, OP_AND, a, b));
}

static tacit_tensor shift(const char *call, tacit_tensor x, int places, int direction) {
    recorder r = begin_call(call, x.party);
    graph_node *node = integer_operand(&r, use(&r, x));
    if (places < 0 || places > 63) {
        refuse(&r, TACIT_INVALID, "a shift is by 0 to 63 places, not %d", places);
    }
    node_spec spec = spec_for(OP_SHIFT, shape_of(node), TACIT_INTEGER, 0);
    spec.threshold = (int64_t)places * direction;
    return end_call(&r, record(&r, &spec, &node, 1));
}

tacit_tensor tacit_bitwise_not(tacit_tensor x) {
    return call_unary("bitwise_not", x, bitwise_not);
}

tacit_tensor tacit_bitwise_and(tacit_tensor a, tacit_tensor b) {
    return call_binary("bitwise_and", a, b, bitwise_and);
}

tacit_tensor tacit_bitwise_or(tacit_tensor a, tacit_tensor b) {
    return call_binary("bitwise_or", a, b, bitwise_or);
}

tacit_tensor tacit_bitwise_xor(tacit_tensor a, tacit_tensor b) {
    return call_binary("bitwise_xor", a, b, bitwise_xor);
}

tacit_tensor tacit_shift_left(tacit_tensor x, int places) {
    return shift("shift_left", x, places, 1);
}

tacit_tensor tacit_shift_right(tacit_tensor x, int places) {
    return shift("shift_right", x, places, -1);
}

/* Element-wise operators, on tensors and on the public numbers of shape arithmetic. */
#include <inttypes.h>
#include <math.h>

#include "src/onnx/call.h"
#include "src/onnx/graph.h"
#include "src/tensor/runtime.h"
#include "tacit/ops.h"

typedef enum { ADD, SUB, MUL, DIV, MOD, EQUAL, LESS, GREATER } binary_op;

static bool is_comparison(binary_op op) {
    return op >= EQUAL;
}

/* False where there is no result, or it overflows. */
static bool compute_integer(binary_op op, int64_t a, int64_t b, bool c_remainder, int64_t *result) {
    switch (op) {
    case ADD:
        return !__builtin_add_overflow(a, b, result);
    case SUB:
        return !__builtin_sub_overflow(a, b, result);
    case MUL:
        return !__builtin_mul_overflow(a, b, result);
    default:
        if (b == 0 || (a == INT64_MIN && b == -1)) {
            return false;
        }
        *result = op == DIV ? a / b : a % b;
        if (op == MOD && !c_remainder && *result != 0 && (*result < 0) != (b < 0)) {
            *result += b;
        }
        return true;
    }
}

/* Shape arithmetic in float32 must round as it does elsewhere, since a Cast may floor it. */
static double round_to_type(double value, onnx_type type) {
    return type == ONNX_DOUBLE ? value : (float)value;
}

static bool compute(const call *c, binary_op op, onnx_type type, number a, number b,
                    number *result) {
    if (is_comparison(op)) {
        bool real = type_is_real(type);
        result->integer = op == EQUAL  ? (real ? a.real == b.real : a.integer == b.integer)
                          : op == LESS ? (real ? a.real < b.real : a.integer < b.integer)
                                       : (real ? a.real > b.real : a.integer > b.integer);
        return true;
    }
    if (!type_is_real(type)) {
        bool c_remainder = op == MOD && node_integer(c->node, "fmod", 0);
        return (compute_integer(op, a.integer, b.integer, c_remainder, &result->integer) &&
                type_holds(type, result->integer)) ||
               CALL_INVALID(c, "it overflows or divides by zero, on %" PRId64 " and %" PRId64,
                            a.integer, b.integer);
    }
    double exact = op == ADD   ? a.real + b.real
                   : op == SUB ? a.real - b.real
                   : op == MUL ? a.real * b.real
                               : a.real / b.real;
    result->real = round_to_type(exact, type);
    return true;
}

static bool compute_in_clear(call *c, binary_op op, operand a, operand b) {
    tacit_shape shape;
    if (!call_common_shape(c, a.shape, b.shape, &shape) || !operand_broadcast(c, &a, shape) ||
        !operand_broadcast(c, &b, shape)) {
        return false;
    }
    c->outputs[0].type = is_comparison(op) ? ONNX_BOOL : a.type;
    number *results = operand_new_numbers(c, c->outputs, shape);
    bool ok = results != NULL;
    for (size_t i = 0; ok && i < shape_size(shape); i++) {
        ok = compute(c, op, a.type, a.numbers[i], b.numbers[i], &results[i]);
    }
    return ok;
}

/* In opset 6, `axis` tells where the second operand's dimensions start among the first's. */
static bool align_by_axis(const call *c, tacit_shape first, operand *second) {
    if (!node_attribute(c->node, "axis") || !node_integer(c->node, "broadcast", 0)) {
        return true;
    }
    int axis = 0;
    if (!call_axis(c, node_integer(c->node, "axis", 0), first.rank, &axis)) {
        return false;
    }
    tacit_shape shape = second->shape;
    while (axis + shape.rank < first.rank) {
        shape.dims[shape.rank++] = 1;
    }
    return operand_reshape(c, second, shape);
}

static bool require_wide(const call *c, onnx_type type) {
    return type_is_real(type) || type == ONNX_INT32 || type == ONNX_INT64 ||
           CALL_UNSUPPORTED(c, "arithmetic on %s wraps around, which is not supported",
                            onnx_type_name(type));
}

static bool record_binary(call *c, binary_op op,
                          tacit_tensor (*on_tensors)(tacit_tensor a, tacit_tensor b)) {
    operand a = call_input(c, 0);
    operand b = call_input(c, 1);
    if (!call_require_alike(c, 0, 2) || !align_by_axis(c, a.shape, &b)) {
        return false;
    }
    if (a.numbers && b.numbers) {
        return compute_in_clear(c, op, a, b);
    }
    return (is_comparison(op) || require_wide(c, a.type)) &&
           call_return_as(c, on_tensors(operand_tensor(c->party, a), operand_tensor(c->party, b)),
                          is_comparison(op) ? ONNX_BOOL : a.type);
}

static bool record_add(call *c) {
    return record_binary(c, ADD, tacit_add);
}

static bool record_sub(call *c) {
    return record_binary(c, SUB, tacit_sub);
}

static bool record_mul(call *c) {
    return record_binary(c, MUL, tacit_mul);
}

static bool record_equal(call *c) {
    return record_binary(c, EQUAL, tacit_eq);
}

static bool record_less(call *c) {
    return record_binary(c, LESS, tacit_lt);
}

static bool record_greater(call *c) {
    return record_binary(c, GREATER, tacit_gt);
}

static bool refuse_secret_integers(const call *c) {
    return CALL_UNSUPPORTED(c,
                            "it needs public integers, and a stored number is public only if the "
                            "result is read as a shape, an axis or an index; here it meets data");
}

static bool record_mod(call *c) {
    operand a = call_input(c, 0);
    operand b = call_input(c, 1);
    if (!a.numbers || !b.numbers || type_is_real(a.type) || type_is_real(b.type)) {
        return refuse_secret_integers(c);
    }
    return compute_in_clear(c, MOD, a, b);
}

/* A stored divisor is secret, so its owner enters the reciprocal. */
static bool fold_div(model_graph *graph, graph_node *node) {
    const weight_recipe *divisor = node->inputs[1]->weight;
    if (!divisor || !type_is_real(divisor->type)) {
        return true;
    }
    weight_recipe reciprocal = *divisor;
    reciprocal.formula = WEIGHT_RECIPROCAL;
    return graph_set_digits(graph, node, 1, reciprocal);
}

static bool multiply_by_reciprocal(call *c) {
    operand digits[FACTOR_DIGITS];
    bool ok = call_require_reals(c);
    for (size_t i = 0; ok && i < FACTOR_DIGITS; i++) {
        digits[i] = call_input(c, 1 + i);
        ok = align_by_axis(c, call_input(c, 0).shape, &digits[i]);
    }
    return ok && call_return(c, tensor_times_digits(call_tensor(c, 0), digits));
}

static bool record_div(call *c) {
    if (call_has_input(c, 2)) {
        return multiply_by_reciprocal(c);
    }
    operand a = call_input(c, 0);
    if (!type_is_real(a.type) && !(a.numbers && call_input(c, 1).numbers)) {
        return refuse_secret_integers(c);
    }
    return record_binary(c, DIV, tacit_div);
}

static bool record_neg(call *c) {
    operand x = call_input(c, 0);
    if (x.numbers) {
        operand zero = {.type = x.type, .numbers = &(number){0}};
        return compute_in_clear(c, SUB, zero, x);
    }
    return require_wide(c, x.type) && call_return(c, tacit_neg(x.tensor));
}

static bool record_where(call *c) {
    operand parts[3] = {call_input(c, 0), call_input(c, 1), call_input(c, 2)};
    if (parts[0].type != ONNX_BOOL) {
        return CALL_INVALID(c, "its condition must be boolean");
    }
    if (!call_require_alike(c, 1, 3)) {
        return false;
    }
    if (!parts[0].numbers || !parts[1].numbers || !parts[2].numbers) {
        tacit_tensor y = tacit_where(call_tensor(c, 0), call_tensor(c, 1), call_tensor(c, 2));
        return call_return_as(c, y, parts[1].type);
    }
    tacit_shape shape;
    bool ok = call_common_shape(c, parts[0].shape, parts[1].shape, &shape) &&
              call_common_shape(c, shape, parts[2].shape, &shape);
    for (size_t i = 0; ok && i < 3; i++) {
        ok = operand_broadcast(c, &parts[i], shape);
    }
    c->outputs[0].type = parts[1].type;
    number *results = ok ? operand_new_numbers(c, c->outputs, shape) : NULL;
    for (size_t i = 0; results && i < shape_size(shape); i++) {
        results[i] = parts[parts[0].numbers[i].integer ? 1 : 2].numbers[i];
    }
    return results != NULL;
}

static bool cast_number(number value, onnx_type from, onnx_type to, number *result) {
    double real = type_is_real(from) ? value.real : (double)value.integer;
    if (type_is_real(to)) {
        result->real = round_to_type(real, to);
        return true;
    }
    if (to == ONNX_BOOL) {
        result->integer = real != 0;
        return true;
    }
    if (type_is_real(from) && !(fabs(real) < 0x1p63)) {
        return false;
    }
    result->integer = type_is_real(from) ? (int64_t)real : value.integer;
    return type_holds(to, result->integer);
}

static bool cast_tensor(call *c, operand x, onnx_type to) {
    if (type_is_real(to)) {
        return call_return_as(c, tensor_as_real(x.tensor), to);
    }
    if (to == x.type) {
        return call_return(c, x.tensor);
    }
    if (to == ONNX_BOOL) {
        return call_return_as(c, tacit_ne(x.tensor, tacit_scalar(c->party, 0)), to);
    }
    if (type_is_real(x.type) || (x.type != ONNX_BOOL && to != ONNX_INT32 && to != ONNX_INT64)) {
        return CALL_UNSUPPORTED(c, "a cast from %s to %s is supported only in shape arithmetic",
                                onnx_type_name(x.type), onnx_type_name(to));
    }
    operand zero = {.type = to, .numbers = &(number){0}};
    return call_return_as(c, tacit_add(x.tensor, operand_tensor(c->party, zero)), to);
}

static bool cast_to(call *c, int64_t to) {
    operand x = call_input(c, 0);
    if (to != (int)to || !onnx_type_name((int)to)) {
        return CALL_UNSUPPORTED(c, "ONNX element type %" PRId64 " is not supported", to);
    }
    if (!x.numbers) {
        return cast_tensor(c, x, (onnx_type)to);
    }
    c->outputs[0].type = (onnx_type)to;
    number *results = operand_new_numbers(c, c->outputs, x.shape);
    for (size_t i = 0; results && i < shape_size(x.shape); i++) {
        if (!cast_number(x.numbers[i], x.type, (onnx_type)to, &results[i])) {
            return CALL_INVALID(c, "a value does not fit %s", onnx_type_name((int)to));
        }
    }
    return results != NULL;
}

static bool record_cast(call *c) {
    return cast_to(c, node_integer(c->node, "to", 0));
}

static bool record_cast_like(call *c) {
    return cast_to(c, call_input(c, 1).type);
}

static bool record_abs(call *c) {
    return require_wide(c, call_input(c, 0).type) &&
           call_return(c, tensor_magnitude(call_tensor(c, 0)));
}

static bool record_relu(call *c) {
    return call_return(c, tacit_relu(call_tensor(c, 0)));
}

static bool read_bound(const call *c, size_t input, const char *name, double absent,
                       double *bound) {
    *bound = node_real(c->node, name, absent);
    if (!call_public_real(c, input, name, bound)) {
        return false;
    }
    /* Exporters write the type's largest value for "no bound". */
    if (*bound * copysign(1, absent) >= 0x1p62) {
        *bound = absent;
    }
    return true;
}

static bool record_clip(call *c) {
    double low = 0;
    double high = 0;
    return call_require_alike(c, 0, 3) && read_bound(c, 1, "min", -INFINITY, &low) &&
           read_bound(c, 2, "max", INFINITY, &high) &&
           call_return(c, tacit_clip(call_tensor(c, 0), low, high));
}

#define OPSET_6_BROADCAST                                                                          \
    .attributes = {{"axis", ATTRIBUTE_INT, .last_opset = 6},                                       \
                   {"broadcast", ATTRIBUTE_INT, .last_opset = 6}}

const onnx_operator arithmetic_operators[] = {
    {"Abs", 1, 1, .record = record_abs},
    {"Add", 2, 2, .in_clear = true, OPSET_6_BROADCAST, .record = record_add},
    /* `saturate` and `round_mode` concern only the 8-bit floats, which are refused. */
    {"Cast", 1, 1, .rearranges = true, .in_clear = true,
     .attributes = {{"to", .kind = ATTRIBUTE_INT},
                    {"saturate", .kind = ATTRIBUTE_INT},
                    {"round_mode", .kind = ATTRIBUTE_STRING}},
     .record = record_cast},
    {"CastLike", 2, 2, .rearranges = true, .in_clear = true, .last_gives_form = true,
     .attributes = {{"saturate", .kind = ATTRIBUTE_INT}, {"round_mode", .kind = ATTRIBUTE_STRING}},
     .record = record_cast_like},
    {"Clip", 1, 3, .public_inputs = {NULL, "lower bound", "upper bound"},
     .attributes = {{"min", ATTRIBUTE_FLOAT, .last_opset = 10},
                    {"max", ATTRIBUTE_FLOAT, .last_opset = 10}},
     .record = record_clip},
    {"Div", 2, 2, .added_inputs = FACTOR_DIGITS - 1, .in_clear = true, OPSET_6_BROADCAST,
     .fold = fold_div, .record = record_div},
    {"Equal", 2, 2, .in_clear = true, .compares = true, OPSET_6_BROADCAST, .record = record_equal},
    {"Greater", 2, 2, .in_clear = true, .compares = true, OPSET_6_BROADCAST,
     .record = record_greater},
    {"Less", 2, 2, .in_clear = true, .compares = true, OPSET_6_BROADCAST, .record = record_less},
    {"Mod", 2, 2, .in_clear = true, .attributes = {{"fmod", .kind = ATTRIBUTE_INT}},
     .record = record_mod},
    {"Mul", 2, 2, .in_clear = true, OPSET_6_BROADCAST, .record = record_mul},
    {"Neg", 1, 1, .in_clear = true, .record = record_neg},
    {"Relu", 1, 1, .record = record_relu},
    {"Sub", 2, 2, .in_clear = true, OPSET_6_BROADCAST, .record = record_sub},
    {"Where", 3, 3, .in_clear = true, .record = record_where},
    {0},
};

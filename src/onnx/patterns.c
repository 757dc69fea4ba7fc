#include "src/onnx/patterns.h"

#include <math.h>

enum { MOST_SCALARS = 32, DEEPEST = 8, POWERS = 4 };
/* Constants in a file have often been typed with few digits. This moves GELU by under 2e-5. */
#define COEFFICIENT_TOLERANCE 5e-5
/* Allows for float32's rounding, and little else. */
#define ROUNDING_TOLERANCE 2e-7
#define WIDEST_HEAD 1024
/* 1e-5 and less, however a 16-bit type has rounded them. */
#define TINY_EPSILON 1.01e-5
#define GELU_GAIN (M_2_SQRTPI * M_SQRT1_2)

/* One attempt to match, and the scalars that it has read. */
typedef struct {
    model_graph *graph;
    struct {
        graph_node *reader;
        size_t input;
    } scalars[MOST_SCALARS];
    size_t count;
} attempt;

static graph_value *uncast(graph_value *value) {
    while (value && value->producer && casts_to_real(value->producer)) {
        value = value->producer->inputs[0];
    }
    return value;
}

static graph_node *made_by(graph_value *value, const char *type) {
    value = uncast(value);
    return is_made_by(value, type) ? value->producer : NULL;
}

/* A stored number that training leaves alone, perhaps behind casts. */
static bool read_scalar(attempt *a, graph_node *reader, size_t input, double *scalar) {
    graph_value *value = graph_input(reader, input);
    while (value && value->producer &&
           (casts_to_real(value->producer) || node_is(value->producer, "CastLike"))) {
        reader = value->producer;
        value = reader->inputs[input = 0];
    }
    const weight_recipe *weight = value ? value->weight : NULL;
    number stored;
    if (!weight || weight->shape.rank != 0 || value->role != ARCH__ROLE__FIXED ||
        a->count == MOST_SCALARS || !stored_read(a->graph->file, weight->source, 0, 1, &stored)) {
        return false;
    }
    a->scalars[a->count].reader = reader;
    a->scalars[a->count++].input = input;
    *scalar = type_is_real(weight->type) ? stored.real : (double)stored.integer;
    return true;
}

static bool has_scalar(attempt *a, graph_node *reader, size_t input, double expected) {
    double scalar = 0;
    size_t before = a->count;
    bool found = read_scalar(a, reader, input, &scalar) && scalar == expected;
    a->count = found ? a->count : before;
    return found;
}

Arch__Node *shortcut_add(model_graph *graph, graph_node *node, const char *type, graph_value *first,
                         graph_value *second) {
    enum { MOST_SHORTCUT_ATTRIBUTES = 3 };
    Arch__Node *shortcut = ARENA_NEW(graph->memory, Arch__Node, 1);
    int32_t *inputs = ARENA_NEW(graph->memory, int32_t, 2);
    Arch__Attribute **room = ARENA_NEW(graph->memory, Arch__Attribute *, MOST_SHORTCUT_ATTRIBUTES);
    if (!shortcut || !inputs || !room) {
        return NULL;
    }
    arch__node__init(shortcut);
    shortcut->op_type = (char *)type;
    shortcut->name = node->described.name;
    shortcut->n_inputs = second ? 2 : 1;
    shortcut->inputs = inputs;
    shortcut->output_count = 1;
    shortcut->attributes = room;
    node->shortcut_inputs[0] = first;
    node->shortcut_inputs[1] = second;
    return node->shortcut = shortcut;
}

Arch__Attribute *shortcut_set(model_graph *graph, Arch__Node *shortcut, const char *name,
                              attribute_kind kind) {
    Arch__Attribute *attribute = shortcut ? ARENA_NEW(graph->memory, Arch__Attribute, 1) : NULL;
    if (attribute) {
        arch__attribute__init(attribute);
        attribute->name = (char *)name;
        attribute->kind = kind;
        attribute->has_integer = kind == ATTRIBUTE_INT;
        attribute->has_real = kind == ATTRIBUTE_FLOAT;
        shortcut->attributes[shortcut->n_attributes++] = attribute;
    }
    return attribute;
}

static Arch__Node *accept(attempt *a, graph_node *node, const char *type, graph_value *first,
                          graph_value *second) {
    const char *reason =
        arena_format(a->graph->memory, "a constant of %s '%.140s'", type, node->described.name);
    for (size_t i = 0; i < a->count; i++) {
        graph_value *value = a->scalars[i].reader->inputs[a->scalars[i].input];
        a->scalars[i].reader->pattern_inputs |= 1U << a->scalars[i].input;
        value->public_reason = value->public_reason ? value->public_reason : reason;
    }
    return reason ? shortcut_add(a->graph, node, type, first, second) : NULL;
}

/* Activations are compared as polynomials, so that the order of their factors does not matter. */
typedef struct {
    double terms[2][POWERS]; /* of the gate's result, and of x */
} polynomial;

typedef struct {
    attempt *a;
    graph_value *x;
    graph_node *gate; /* the first Erf, Tanh or Sigmoid that was met */
} variables;

static bool multiply_polynomials(polynomial left, polynomial right, polynomial *product) {
    *product = (polynomial){0};
    for (int i = 0; i < 2 * POWERS; i++) {
        for (int j = 0; j < 2 * POWERS; j++) {
            double term = left.terms[i / POWERS][i % POWERS] * right.terms[j / POWERS][j % POWERS];
            int of_gate = i / POWERS + j / POWERS, of_x = i % POWERS + j % POWERS;
            if (of_gate < 2 && of_x < POWERS) {
                product->terms[of_gate][of_x] += term;
            } else if (term != 0) {
                return false;
            }
        }
    }
    return true;
}

static bool expand_node(variables *v, graph_node *node, int depth, polynomial *result);

static bool expand(variables *v, graph_node *reader, size_t input, int depth, polynomial *result) {
    graph_value *value = uncast(reader->inputs[input]);
    *result = (polynomial){0};
    if (value == uncast(v->x)) {
        result->terms[0][1] = 1;
        return true;
    }
    return read_scalar(v->a, reader, input, &result->terms[0][0]) ||
           (value->producer && depth < DEEPEST &&
            expand_node(v, value->producer, depth + 1, result));
}

static bool expand_node(variables *v, graph_node *node, int depth, polynomial *result) {
    polynomial left, right = {0};
    *result = (polynomial){0};
    if (node_is(node, "Erf") || node_is(node, "Tanh") || node_is(node, "Sigmoid")) {
        v->gate = v->gate ? v->gate : node;
        result->terms[1][0] = 1;
        return v->gate == node;
    }
    if (node_is(node, "Pow")) {
        return has_scalar(v->a, node, 1, 3) && expand(v, node, 0, depth, &left) &&
               multiply_polynomials(left, left, &right) &&
               multiply_polynomials(left, right, result);
    }
    if (node_is(node, "Div") && read_scalar(v->a, node, 1, &right.terms[0][0])) {
        right.terms[0][0] = 1 / right.terms[0][0];
        return expand(v, node, 0, depth, &left) && multiply_polynomials(left, right, result);
    }
    if (!(node_is(node, "Add") || node_is(node, "Mul")) || !expand(v, node, 0, depth, &left) ||
        !expand(v, node, 1, depth, &right)) {
        return false;
    }
    for (int i = 0; i < 2 * POWERS; i++) {
        result->terms[i / POWERS][i % POWERS] =
            left.terms[i / POWERS][i % POWERS] + right.terms[i / POWERS][i % POWERS];
    }
    return node_is(node, "Add") || multiply_polynomials(left, right, result);
}

static bool is_near(polynomial found, polynomial expected) {
    bool near = true;
    for (int i = 0; i < 2 * POWERS; i++) {
        double term = expected.terms[i / POWERS][i % POWERS];
        double tolerance = term == 0.5 || term == 1 ? 0 : COEFFICIENT_TOLERANCE * term;
        near = near && fabs(found.terms[i / POWERS][i % POWERS] - term) <= tolerance;
    }
    return near;
}

static const struct {
    const char *gate, *type, *approximation;
    polynomial whole, argument;
} activations[] = {
    {"Erf", "Gelu", "none", {{{0, 0.5}, {0, 0.5}}}, {{{0, M_SQRT1_2}}}},
    {"Tanh", "Gelu", "tanh", {{{0, 0.5}, {0, 0.5}}}, {{{0, GELU_GAIN, 0, 0.044715 * GELU_GAIN}}}},
    {"Sigmoid", "Swish", NULL, {{{0}, {0, 1}}}, {{{0, 1}}}},
};

static bool match_activation_of(model_graph *graph, graph_node *node, graph_value *x) {
    attempt a = {.graph = graph};
    variables v = {&a, x, NULL};
    polynomial whole, argument;
    if (x->weight || !expand_node(&v, node, 0, &whole) || !v.gate ||
        !expand(&v, v.gate, 0, 0, &argument)) {
        return false;
    }
    for (size_t i = 0; i < sizeof activations / sizeof *activations; i++) {
        if (node_is(v.gate, activations[i].gate) && is_near(whole, activations[i].whole) &&
            is_near(argument, activations[i].argument)) {
            Arch__Node *shortcut = accept(&a, node, activations[i].type, x, NULL);
            Arch__Attribute *form =
                activations[i].approximation
                    ? shortcut_set(graph, shortcut, "approximate", ATTRIBUTE_STRING)
                    : NULL;
            if (form) {
                form->text = (char *)activations[i].approximation;
            }
            return true;
        }
    }
    return false;
}

/* x is a factor of the last product, or of one of its factors. */
static bool match_activation(model_graph *graph, graph_node *node) {
    for (size_t i = 0; node_is(node, "Mul") && i < 2; i++) {
        const graph_node *inner = made_by(node->inputs[i], "Mul");
        if (match_activation_of(graph, node, node->inputs[i]) ||
            (inner && (match_activation_of(graph, node, inner->inputs[0]) ||
                       match_activation_of(graph, node, inner->inputs[1])))) {
            return true;
        }
    }
    return false;
}

/* Of a ReduceMean that keeps its dimensions. */
static bool read_axes(const attempt *a, const graph_node *mean, tacit_shape *axes) {
    const Arch__Attribute *listed = node_attribute(&mean->described, "axes");
    const graph_value *given = graph_input(mean, 1);
    const stored_tensor *stored = given && given->weight ? given->weight->source : NULL;
    size_t count = listed ? listed->n_integers : stored ? stored->count : 0;
    number values[TACIT_MAX_RANK];
    if (count == 0 || count > TACIT_MAX_RANK || !node_integer(&mean->described, "keepdims", 1) ||
        (!listed &&
         (type_is_real(stored->type) || !stored_read(a->graph->file, stored, 0, count, values)))) {
        return false;
    }
    *axes = (tacit_shape){.rank = (int64_t)count};
    for (size_t i = 0; i < count; i++) {
        axes->dims[i] = listed ? listed->integers[i] : values[i].integer;
    }
    return true;
}

/* What a factor of 1 / sqrt(...) has under its root, or NULL. */
static graph_value *under_inverse_root(attempt *a, graph_value *factor) {
    graph_node *power = made_by(factor, "Pow"), *quotient = made_by(factor, "Div");
    const graph_node *reciprocal = made_by(factor, "Reciprocal"), *root = NULL;
    if (power && has_scalar(a, power, 1, -0.5)) {
        return power->inputs[0];
    }
    if (reciprocal || (quotient && has_scalar(a, quotient, 0, 1))) {
        root = made_by(reciprocal ? reciprocal->inputs[0] : quotient->inputs[1], "Sqrt");
    }
    return root ? root->inputs[0] : NULL;
}

static bool is_square_of(attempt *a, graph_value *square, graph_value *x) {
    graph_node *power = made_by(square, "Pow");
    const graph_node *product = made_by(square, "Mul");
    return power ? uncast(power->inputs[0]) == uncast(x) && has_scalar(a, power, 1, 2)
                 : product && uncast(product->inputs[0]) == uncast(x) &&
                       uncast(product->inputs[1]) == uncast(x);
}

/* What `deviations` are those of, from its mean over these axes; or NULL. */
static graph_value *centred_from(const attempt *a, graph_value *deviations, tacit_shape axes) {
    const graph_node *difference = made_by(deviations, "Sub");
    const graph_node *mean = difference ? made_by(difference->inputs[1], "ReduceMean") : NULL;
    tacit_shape own;
    bool centred = mean && uncast(mean->inputs[0]) == uncast(difference->inputs[0]) &&
                   read_axes(a, mean, &own) && shape_equal(&own, &axes);
    return centred ? difference->inputs[0] : NULL;
}

/* A file does not tell a learned scalar from a constant, so only its value can: one that a person
 * would not have typed stays secret. */
static bool is_rounded_from(double scalar, double exact) {
    return fabs(scalar - exact) <= ROUNDING_TOLERANCE * exact;
}

static bool is_usual_epsilon(double epsilon) {
    if (epsilon <= TINY_EPSILON) {
        return epsilon >= 0;
    }
    double unit = pow(10, floor(log10(epsilon)));
    return epsilon <= 1 && is_rounded_from(epsilon, round(epsilon / unit) * unit);
}

/* 1 / sqrt(width), or the root of that where queries and keys each take a part. */
static bool is_usual_scale(double scale) {
    for (int power = 2; scale > 0 && power <= 4; power += 2) {
        double width = round(pow(scale, -power));
        if (width >= 1 && width <= WIDEST_HEAD &&
            is_rounded_from(scale, pow(width, -1.0 / power))) {
            return true;
        }
    }
    return false;
}

/* `padded` must be mean(x^2) + epsilon. */
static bool match_norm_of(attempt *a, graph_node *node, graph_value *x, graph_value *padded) {
    graph_node *sum = made_by(padded, "Add");
    size_t side = sum && made_by(sum->inputs[1], "ReduceMean");
    const graph_node *mean = sum ? made_by(sum->inputs[side], "ReduceMean") : NULL;
    double epsilon = 0;
    tacit_shape axes;
    if (!mean || x->weight || !read_scalar(a, sum, 1 - side, &epsilon) ||
        !is_usual_epsilon(epsilon) || !read_axes(a, mean, &axes) ||
        !is_square_of(a, mean->inputs[0], x)) {
        return false;
    }
    graph_value *whole = centred_from(a, x, axes);
    whole = whole && !whole->weight ? whole : NULL;
    Arch__Node *shortcut =
        accept(a, node, whole ? "LayerNorm" : "RMSNorm", whole ? whole : x, NULL);
    Arch__Attribute *padding = shortcut_set(a->graph, shortcut, "epsilon", ATTRIBUTE_FLOAT);
    Arch__Attribute *listed = shortcut_set(a->graph, shortcut, "axes", ATTRIBUTE_INTS);
    int64_t *dims = ARENA_NEW(a->graph->memory, int64_t, TACIT_MAX_RANK);
    if (padding && listed && dims) {
        padding->real = (float)epsilon;
        listed->n_integers = (size_t)axes.rank;
        listed->integers = memcpy(dims, axes.dims, sizeof axes.dims);
    }
    return true;
}

static bool match_norm(model_graph *graph, graph_node *node) {
    const graph_node *root = node_is(node, "Div") ? made_by(node->inputs[1], "Sqrt") : NULL;
    if (root) {
        return match_norm_of(&(attempt){.graph = graph}, node, node->inputs[0], root->inputs[0]);
    }
    for (size_t i = 0; node_is(node, "Mul") && i < 2; i++) {
        attempt a = {.graph = graph};
        if (match_norm_of(&a, node, node->inputs[1 - i], under_inverse_root(&a, node->inputs[i]))) {
            return true;
        }
    }
    return false;
}

/* An integer is no scale: a division by one rounds. */
static bool take_scale(attempt *a, graph_node *reader, size_t input, double *factor) {
    size_t before = a->count;
    double scalar = 0;
    if (!read_scalar(a, reader, input, &scalar)) {
        return false;
    }
    const graph_value *stored = a->scalars[before].reader->inputs[a->scalars[before].input];
    double scale = node_is(reader, "Div") ? 1 / scalar : scalar;
    if (!type_is_real(stored->weight->type) || !is_usual_scale(scale)) {
        a->count = before;
        return false;
    }
    *factor *= scale;
    return true;
}

/* Takes a scalar factor or divisor off a value, if it has one. */
static graph_value *unscaled(attempt *a, graph_value *value, double *factor) {
    graph_node *product = made_by(value, "Mul"), *quotient = made_by(value, "Div");
    for (size_t i = 0; product && i < 2; i++) {
        if (take_scale(a, product, i, factor)) {
            return product->inputs[1 - i];
        }
    }
    return quotient && take_scale(a, quotient, 1, factor) ? quotient->inputs[0] : value;
}

/* Looks back from a softmax, past its masks, for a product of queries and keys. */
static void match_scores(model_graph *graph, graph_value *scores, int depth) {
    graph_node *node = uncast(scores)->producer;
    if (!node || node->shortcut || depth == DEEPEST) {
        return;
    }
    if (node_is(node, "Add") || node_is(node, "Where")) {
        match_scores(graph, node->inputs[node->described.n_inputs - 2], depth + 1);
        match_scores(graph, node->inputs[node->described.n_inputs - 1], depth + 1);
        return;
    }
    attempt a = {.graph = graph};
    double factor = 1;
    const graph_node *product = made_by(unscaled(&a, scores, &factor), "MatMul");
    if (!product) {
        return;
    }
    graph_value *queries = unscaled(&a, product->inputs[0], &factor);
    graph_value *keys = unscaled(&a, product->inputs[1], &factor);
    if (a.count > 0 && !queries->weight && !keys->weight && factor > 0 && factor <= 1) {
        Arch__Attribute *scale = shortcut_set(graph, accept(&a, node, "Scores", queries, keys),
                                              "scale", ATTRIBUTE_FLOAT);
        if (scale) {
            scale->real = (float)factor;
        }
    }
}

bool graph_find_patterns(model_graph *graph) {
    for (graph_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        if (node->removed || node->public_reason) {
            continue;
        }
        if (node_is(node, "Softmax")) {
            match_scores(graph, node->inputs[0], 0);
        } else if (!match_activation(graph, node)) {
            match_norm(graph, node);
        }
    }
    return !error_failed(graph->error);
}

/* A node that depends on the rows is, in memory, an array [outer, rows, pitch]. So one number, its
 * pitch, says which row each value belongs to, and reshaping never changes it. */
#include "src/cli/row_flow.h"

#include "mpc/graph.h"
#include "src/tensor/party.h"

/* In place of a pitch. */
enum { NO_ROWS = 0, MIXED = -1 };
/* In place of the result's axis: one that the operation sums over or rearranges. */
enum { LOST = -1 };

typedef struct {
    int64_t rows;
    /* By place in the walk. A node that does not depend on the rows may still be laid over them, as
     * a broadcast bias is. Then it must repeat at some pitch, or rows would differ by position. */
    int64_t *pitches, *repeats;
} tracer;

/* An operand and its result, seen as arrays whose axes correspond. */
typedef struct {
    tacit_shape operand, result;
    int64_t leads_to[TACIT_MAX_RANK];
    bool makes_middle; /* the result's axis 1 is new */
} axis_map;

static int64_t axis_stride(const tacit_shape *shape, int64_t axis) {
    return shape_count_between(shape, axis + 1, shape->rank);
}

static int64_t axis_of_rows(const tacit_shape *shape, int64_t pitch, int64_t rows) {
    for (int64_t axis = 0; axis < shape->rank; axis++) {
        int64_t stride = axis_stride(shape, axis);
        if (stride && pitch % stride == 0 && shape->dims[axis] % (pitch / stride * rows) == 0) {
            return axis;
        }
    }
    return LOST;
}

static axis_map map_broadcast(tacit_shape operand, tacit_shape result) {
    axis_map map = {operand, result, {0}, false};
    for (int64_t axis = 0; axis < operand.rank; axis++) {
        map.leads_to[axis] = axis + result.rank - operand.rank;
    }
    return map;
}

static axis_map map_elementwise(const elementwise_shape *product, bool left) {
    tacit_shape operand = {product->rank, {0}}, result = operand;
    for (int64_t axis = 0; axis < product->rank; axis++) {
        operand.dims[axis] = left ? product->left[axis] : product->right[axis];
        result.dims[axis] = product->left[axis] == 1 ? product->right[axis] : product->left[axis];
    }
    return map_broadcast(operand, result);
}

static axis_map map_matmul(const matmul_shape *product, bool left) {
    int64_t batch = (left ? product->left_batched : product->right_batched) ? product->batch : 1;
    int64_t kept = left ? product->rows : product->columns;
    int64_t kept_axis = left ? 1 : 2;
    tacit_shape result = TACIT_SHAPE(product->batch, product->rows, product->columns);
    if (left ? product->left_transposed : !product->right_transposed) {
        return (axis_map){
            TACIT_SHAPE(batch, product->depth, kept), result, {0, LOST, kept_axis}, false};
    }
    return (axis_map){
        TACIT_SHAPE(batch, kept, product->depth), result, {0, kept_axis, LOST}, false};
}

/* For an operation that keeps what lies outside and inside the part that it works on. */
static axis_map map_around(int64_t outer, int64_t inner, int64_t from, int64_t to) {
    return (axis_map){TACIT_SHAPE(outer, from / outer / inner, inner),
                      TACIT_SHAPE(outer, to / outer / inner, inner),
                      {0, LOST, 2},
                      true};
}

/* The result is not empty. */
static axis_map map_operand(const graph_node *node, int32_t index) {
    const node_spec *spec = &node->spec;
    const mpc_product *product = &spec->product;
    int64_t from = shape_count(&node->inputs[index]->spec.shape);
    int64_t to = shape_count(&spec->shape);
    axis_map all_lost = map_around(1, 1, from, to);
    switch (spec->op) {
    case OP_RESCALE:
    case OP_ABOVE:
    case OP_EXCESS:
    case OP_RESHAPE:
        return map_broadcast(TACIT_SHAPE(from), TACIT_SHAPE(to));
    case OP_ADD:
    case OP_SUBTRACT:
    case OP_DIFFERENCE:
        return map_broadcast(node->inputs[index]->spec.shape, spec->shape);
    case OP_SUM:
    case OP_TAKE:
    case OP_CONCAT:
        return spec->op == OP_TAKE && index == 1
                   ? all_lost
                   : map_around(spec->axis.outer, spec->axis.inner, from, to);
    case OP_PRODUCT:
        if (product->kind == PRODUCT_ELEMENTWISE) {
            return map_elementwise(&product->elementwise, index == 0);
        }
        if (product->kind == PRODUCT_MATMUL) {
            return map_matmul(&product->matmul, index == 0);
        }
        return product->kind == PRODUCT_CONV_WEIGHT || index == 1
                   ? all_lost
                   : map_around(product->conv.batch, 1, from, to);
    default:
        return all_lost;
    }
}

static int64_t pitch_through(const axis_map *map, int64_t pitch, int64_t rows) {
    int64_t axis = axis_of_rows(&map->operand, pitch, rows);
    if (axis == LOST || map->leads_to[axis] == LOST) {
        return MIXED;
    }
    return pitch / axis_stride(&map->operand, axis) *
           axis_stride(&map->result, map->leads_to[axis]);
}

/* One axis of the view must step through all the rows in order, and the others stay within one. */
static int64_t pitch_of_view(const node_spec *spec, int64_t pitch, int64_t rows) {
    int64_t period = pitch * rows;
    int64_t lowest = spec->view.offset % period, highest = lowest;
    int64_t result = MIXED;
    for (int64_t axis = 0; axis < spec->shape.rank; axis++) {
        int64_t stride = spec->view.strides[axis], size = spec->shape.dims[axis];
        if (result == MIXED && stride > 0 && pitch % stride == 0 && size * stride == period) {
            size = pitch / stride;
            result = size * axis_stride(&spec->shape, axis);
        }
        if (stride % period != 0) {
            *(stride < 0 ? &lowest : &highest) += (size - 1) * stride;
        }
    }
    return lowest >= 0 && highest < pitch ? result : MIXED;
}

static int64_t pitch_of_node(const tracer *trace, const graph_node *node) {
    int64_t pitch = NO_ROWS;
    if (shape_count(&node->spec.shape) == 0) {
        return NO_ROWS;
    }
    for (int32_t i = 0; i < node->input_count; i++) {
        int64_t given = trace->pitches[node->inputs[i]->place];
        if (given > 0 && node->spec.op == OP_VIEW) {
            given = pitch_of_view(&node->spec, given, trace->rows);
        } else if (given > 0) {
            axis_map map = map_operand(node, i);
            given = pitch_through(&map, given, trace->rows);
        }
        if (given != NO_ROWS) {
            pitch = pitch == NO_ROWS || pitch == given ? given : MIXED;
        }
    }
    return pitch;
}

static bool demand_repeat(const tracer *trace, const graph_node *node, int64_t pitch) {
    int64_t *repeat = &trace->repeats[node->place];
    *repeat = *repeat ? *repeat : pitch;
    return *repeat == pitch || pitch == 0;
}

static bool values_repeat(const graph_node *node, int64_t pitch, int64_t rows) {
    int64_t count = node->exact ? shape_count(&node->spec.shape) : 0;
    for (int64_t i = 0; i < count; i++) {
        if (i / pitch % rows != 0 && node->exact[i] != node->exact[i - pitch]) {
            return false;
        }
    }
    return node->exact != NULL;
}

static bool view_repeats(const tracer *trace, const graph_node *node, int64_t pitch) {
    const node_spec *spec = &node->spec;
    int64_t axis = axis_of_rows(&spec->shape, pitch, trace->rows);
    if (axis == LOST) {
        return false;
    }
    int64_t source = pitch / axis_stride(&spec->shape, axis) * spec->view.strides[axis];
    return source == 0 || (source > 0 && pitch_of_view(spec, source, trace->rows) == pitch &&
                           demand_repeat(trace, node->inputs[0], source));
}

static bool operand_repeats(const tracer *trace, const graph_node *node, int32_t index,
                            int64_t pitch) {
    axis_map map = map_operand(node, index);
    int64_t result_axis = axis_of_rows(&map.result, pitch, trace->rows);
    bool rows_come_from_elsewhere = trace->pitches[node->place] > 0;
    if (result_axis == LOST || (map.makes_middle && result_axis == 1)) {
        return rows_come_from_elsewhere;
    }
    for (int64_t axis = 0; axis < map.operand.rank; axis++) {
        if (map.leads_to[axis] == result_axis && map.operand.dims[axis] > 1) {
            return demand_repeat(trace, node->inputs[index],
                                 pitch / axis_stride(&map.result, result_axis) *
                                     axis_stride(&map.operand, axis));
        }
    }
    return true;
}

/* Passes the demand to repeat back to the operands that do not depend on the rows. */
static bool treats_rows_alike(const tracer *trace, const graph_node *node) {
    int64_t own = trace->pitches[node->place];
    int64_t pitch = own ? own : trace->repeats[node->place];
    if (pitch <= 0 || (own && node->spec.op == OP_VIEW)) {
        return true;
    }
    if (node->input_count == 0) {
        return own || values_repeat(node, pitch, trace->rows);
    }
    if (node->spec.op == OP_VIEW) {
        return view_repeats(trace, node, pitch);
    }
    for (int32_t i = 0; i < node->input_count; i++) {
        if (trace->pitches[node->inputs[i]->place] == NO_ROWS &&
            !operand_repeats(trace, node, i, pitch)) {
            return false;
        }
    }
    return true;
}

/* Leaves out whatever may grow with the rows without changing any row's result. */
static void digest_node(digest_state *state, const graph_node *node, int64_t values_per_row) {
    const node_spec *spec = &node->spec;
    product_sizes sizes = {.depth = spec->op == OP_SUM ? spec->axis.length : 0};
    if (spec->op == OP_PRODUCT) {
        product_measure(&spec->product, &sizes);
    }
    int64_t facts[] = {spec->op,          spec->scale, spec->threshold,
                       spec->view.offset, sizes.depth, values_per_row};
    digest_add(state, facts, sizeof facts);
    if (spec->op == OP_INPUT && spec->owner == TACIT_ALL && !node->exact) {
        digest_add(state, &node->identity, sizeof node->identity);
    }
    int64_t count = node->exact ? shape_count(&spec->shape) : 0;
    for (int64_t i = 0; i < count; i++) {
        if (i == 0 || node->exact[i] != node->exact[i - 1]) {
            digest_add(state, &node->exact[i], sizeof *node->exact);
        }
    }
}

static int64_t pitch_of_whole_rows(const graph_node *node, int64_t rows) {
    return shape_count(&node->spec.shape) / rows;
}

static row_flow trace_walk(const tracer *trace, const graph_walk *walk) {
    row_flow flow = {.apart = true};
    digest_state state;
    digest_begin(&state);
    for (int32_t place = 0; place < walk->count; place++) {
        const graph_node *node = walk->items[place];
        int64_t *pitch = &trace->pitches[place];
        if (*pitch == NO_ROWS) {
            *pitch = pitch_of_node(trace, node);
        }
        int64_t width = *pitch == NO_ROWS ? 0 : pitch_of_whole_rows(node, trace->rows);
        flow.widest = width > flow.widest ? width : flow.widest;
        digest_node(&state, node, width);
    }
    flow.recipe = digest_end(&state);
    return flow;
}

static graph_node *node_of(tacit_tensor x) {
    return handle_resolve(x.party, x, "batching");
}

static bool walk_tensors(graph_walk *walk, const tacit_tensor *tensors, size_t count) {
    for (size_t i = 0; i < count; i++) {
        graph_node *node = node_of(tensors[i]);
        if (!node || !walk_add(walk, node)) {
            return false;
        }
    }
    return true;
}

static bool holds_own_rows(const tracer *trace, const graph_node *output) {
    const tacit_shape *shape = &output->spec.shape;
    if (shape->rank == 0 || shape->dims[0] != trace->rows) {
        return false;
    }
    int64_t pitch = trace->pitches[output->place];
    int64_t wanted = pitch_of_whole_rows(output, trace->rows);
    return trace->rows == 1 || pitch == wanted ||
           (pitch == NO_ROWS && demand_repeat(trace, output, wanted));
}

row_flow row_flow_trace(const tacit_tensor *inputs, size_t input_count, const tacit_tensor *outputs,
                        size_t output_count, int64_t rows) {
    tacit_party *party = inputs[0].party;
    row_flow flow = {0};
    graph_walk walk = {0};
    tracer trace = {.rows = rows};
    if (walk_tensors(&walk, inputs, input_count) && walk_tensors(&walk, outputs, output_count)) {
        trace.pitches = calloc(2 * (size_t)walk.count + 1, sizeof *trace.pitches);
    }
    if (trace.pitches) {
        trace.repeats = trace.pitches + walk.count;
        for (size_t i = 0; i < input_count; i++) {
            const graph_node *input = node_of(inputs[i]);
            trace.pitches[input->place] = pitch_of_whole_rows(input, rows);
            /* An operation that reaches past an input must not pass for one without rows. */
            for (int32_t j = 0; j < input->input_count; j++) {
                trace.pitches[input->inputs[j]->place] = MIXED;
            }
        }
        flow = trace_walk(&trace, &walk);
        for (size_t i = 0; i < output_count; i++) {
            flow.apart = flow.apart && holds_own_rows(&trace, node_of(outputs[i]));
        }
        for (int32_t place = walk.count - 1; rows > 1 && place >= 0; place--) {
            flow.apart = flow.apart && treats_rows_alike(&trace, walk.items[place]);
        }
    } else {
        error_no_memory(party_error(party));
    }
    free(trace.pitches);
    walk_end(&walk, party->session.backend);
    return flow;
}

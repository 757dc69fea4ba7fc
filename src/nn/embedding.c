/* A secret index picks its row as a one-hot vector does, by a matrix product. */
#include "src/nn/one_hot.h"
#include "tacit/layers.h"

/* The node that holds the words of public indices already, or NULL. */
static const graph_node *known_indices(const graph_node *x) {
    while (!x->computed && x->spec.op == OP_RESHAPE) {
        x = x->inputs[0];
    }
    return x->computed && x->spec.owner == TACIT_ALL ? x : NULL;
}

static graph_node *known_rows(recorder *r, const graph_node *indices, graph_node *weight) {
    int64_t count = count_of(indices);
    int64_t *positions = calloc(2 * (size_t)count + 1, sizeof *positions);
    if (!positions) {
        return refuse_no_memory(r);
    }
    int64_t *inside = positions + count;
    if (indices->words) {
        mpc_backend *backend = r->party->session.backend;
        backend->download(backend, (uint64_t *)positions, indices->words, count);
    }
    for (int64_t i = 0; i < count; i++) {
        inside[i] = positions[i] >= 0 && positions[i] < shape_of(weight).dims[0];
        positions[i] *= inside[i];
    }
    graph_node *rows = take(r, weight, 0, positions, count);
    rows = multiply(r, rows, public_words(r, TACIT_SHAPE(count, 1), TACIT_BOOLEAN, 0, inside));
    free(positions);
    return rows;
}

static graph_node *embedding(recorder *r, graph_node *indices, graph_node *weight) {
    tacit_shape table = shape_of(weight);
    tacit_shape shape = shape_of(indices);
    if (indices->spec.type == TACIT_REAL) {
        refuse(r, TACIT_INVALID, "the indices must be integers, as from tacit_input_integer");
    } else if (table.rank != 2 || table.dims[0] == 0) {
        refuse(r, TACIT_INVALID, "the weight must be [entries, width] with some entries, not %s",
               shape_to_text(table).text);
    } else if (shape.rank == TACIT_MAX_RANK) {
        refuse(r, TACIT_INVALID, "a tensor has at most %d axes", TACIT_MAX_RANK);
    }
    refuse_known_outside(r, indices, 0, 0, table.dims[0]);
    if (!call_ok(r)) {
        return placeholder();
    }
    int64_t count = count_of(indices);
    const graph_node *known = known_indices(indices);
    graph_node *rows = NULL;
    if (known) {
        rows = known_rows(r, known, weight);
    } else {
        graph_node *hot = one_hot(r, reshape(r, indices, TACIT_SHAPE(count, 1, 1)), table.dims[0]);
        rows = matmul(r, reshape(r, hot, TACIT_SHAPE(count, table.dims[0])), weight);
    }
    shape.dims[shape.rank++] = table.dims[1];
    rows = reshape(r, rows, shape);
    /* With a weight's extra bits, all that follows would have a weight's smaller range. */
    return rows->spec.scale > r->party->frac_bits ? rescale(r, rows, r->party->frac_bits) : rows;
}

tacit_tensor tacit_embedding(tacit_tensor indices, tacit_tensor weight) {
    return call_binary("embedding", indices, weight, embedding);
}

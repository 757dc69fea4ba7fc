/* A product's gradients are products of the very nodes that it took, so their masks serve again. */
#include "src/autograd/rules.h"

static graph_node *matmul_gradient(recorder *r, graph_node *node, int32_t index,
                                   graph_node *upstream) {
    mpc_product product = node->spec.product;
    const matmul_shape *forward = &node->spec.product.matmul;
    matmul_shape *shape = &product.matmul;
    graph_node *operands[] = {node->inputs[0], node->inputs[1]};
    operands[index] = upstream;
    if (index == 0) {
        shape->depth = forward->columns;
        shape->columns = forward->depth;
        shape->left_batched = forward->right_batched;
        shape->right_transposed = 1;
    } else {
        shape->rows = forward->depth;
        shape->depth = forward->rows;
        shape->left_transposed = 1;
    }
    tacit_shape each = TACIT_SHAPE(shape->batch, shape->rows, shape->columns);
    graph_node *gradient = record_product(r, &product, each, operands[0], operands[1]);
    if (index == 0 && !forward->left_batched) {
        gradient = sum_to(r, gradient, TACIT_SHAPE(shape->rows, shape->columns));
    }
    return reshape(r, gradient, shape_of(node->inputs[index]));
}

/* A transposed convolution swaps the roles of the image and its result. */
static graph_node *conv_gradient(recorder *r, graph_node *node, int32_t index,
                                 graph_node *upstream) {
    mpc_product product = node->spec.product;
    bool transposed = product.kind == PRODUCT_CONV_INPUT;
    graph_node *x = node->inputs[0];
    graph_node *weight = node->inputs[1];
    if (index == 0) {
        product.kind = transposed ? PRODUCT_CONV : PRODUCT_CONV_INPUT;
        return record_product(r, &product, shape_of(x), upstream, weight);
    }
    product.kind = PRODUCT_CONV_WEIGHT;
    return record_product(r, &product, shape_of(weight), transposed ? upstream : x,
                          transposed ? x : upstream);
}

graph_node *factor_gradient(recorder *r, graph_node *node, int32_t index, graph_node *upstream) {
    if (node->spec.product.kind == PRODUCT_MATMUL) {
        return matmul_gradient(r, node, index, upstream);
    }
    if (node->spec.product.kind != PRODUCT_ELEMENTWISE) {
        return conv_gradient(r, node, index, upstream);
    }
    bool square = node->inputs[0] == node->inputs[1];
    if (square && index == 1) {
        return NULL;
    }
    graph_node *gradient = multiply(r, upstream, node->inputs[1 - index]);
    return square ? add(r, gradient, gradient) : gradient;
}

/* The operations on values. Each works in the clear where its operands are known, and by its
 * protocol where they are shared. */
#ifndef PROTOCOLS_PROTOCOLS_H
#define PROTOCOLS_PROTOCOLS_H

#include "protocols/lowering.h"

/* linear.c: no communication. */
/* a + b or a - b, broadcast, at the largest of their scales and the result's. */
value *lower_add(lowering *l, const node_spec *spec, const value *const operands[2],
                 const tacit_shape shapes[2], bool subtract);
value *lower_sum(lowering *l, const node_spec *spec, const value *x);
value *lower_take(lowering *l, const node_spec *spec, const value *x, const value *indices);
value *lower_view(lowering *l, const node_spec *spec, const value *x);
value *lower_concat(lowering *l, const graph_node *node, value *const *values);
/* x at a scale that is no smaller than its own. */
value *lower_widen(lowering *l, const value *x, int64_t scale);
/* A copy in a buffer of its own at `where`; zeros at parties that do not hold the words. */
plan_span copy_words(lowering *l, plan_span words, mpc_ranks where);

/* truncate.c */
/* x without its surplus fraction bits. */
value *lower_settle(lowering *l, value *x);
/* A shared x plus a uniform mask, opened to all. */
masked_form opening_of(lowering *l, value *x);

/* compare.c: [x > threshold], for x settled. */
value *lower_above(lowering *l, value *x, int64_t threshold);

/* select.c */
/* The value of XOR-shared planes, one for each piece of `like`. */
value *value_of_bits(lowering *l, const value *like, plan_span planes);
/* bits * (x - threshold), for bits->has_bits and a shared x of as many elements, settled. */
value *lower_select(lowering *l, const value *bits, value *x, int64_t threshold);
value *lower_excess(lowering *l, value *x, int64_t threshold);

/* beaver.c: the product of both operands settled, at the sum of their scales. */
value *lower_product(lowering *l, const mpc_product *product, value *left, value *right);

/* open.c: x settled, in a buffer of its own at `recipients`. */
plan_span lower_open(lowering *l, value *x, mpc_ranks recipients);

#endif

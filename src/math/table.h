/* Looking up public tables by the interval that a secret lies in.
 *
 * The thresholds share one opening of the secret. After that a table costs no traffic, since the
 * entry is a sum of comparison results times public steps. */
#ifndef SRC_MATH_TABLE_H
#define SRC_MATH_TABLE_H

#include "src/math/words.h"

#define MAX_INTERVALS 64

typedef struct {
    int count;
    tacit_shape shape;
    graph_node *reached[MAX_INTERVALS]; /* from 1: whether x is in that interval or a later one */
    graph_node *matrix;                 /* those as rows, under a row of ones */
} intervals;

/* Interval i ends with the word ends[i], and the last has no end. */
intervals find_intervals(recorder *r, graph_node *x, const int64_t *ends, int count);
graph_node *look_up(recorder *r, const intervals *found, const int64_t *words, int64_t scale);
/* The words of x, which are below 2^`bits` <= 2^30, times a table of any magnitudes, as words at
 * `scale`. */
graph_node *times_looked_up(recorder *r, graph_node *x, int bits, const intervals *found,
                            const double *factors, int64_t scale);

#endif

/* What one GPU thread does before and after the fp64 matrix products of a tile. */
#ifndef MPC_LIMBS_ELEMENTS_H
#define MPC_LIMBS_ELEMENTS_H

#include "mpc/limbs/limb.h"
#include "mpc/limbs/view.h"

typedef struct {
    int64_t first, count;
} index_range;

/* Writes one matrix of limbs for each group and piece of the depth. It has `lines` one way, and
 * three blocks of `piece_depth` the other way, one for each limb. */
typedef struct {
    const uint64_t *words;
    double *coded;
    matrix_view view;
    index_range groups, lines, pieces;
    int64_t piece_depth;
    int64_t low_block, middle_block, high_block;
    bool depth_fastest; /* as in `words`, so that neighbouring threads read neighbouring words */
} limb_coding;

PORTABLE int64_t coding_elements(const limb_coding *job) {
    return job->groups.count * job->pieces.count * job->lines.count * job->piece_depth;
}

/* How far apart a coded matrix has its lines, and its steps of depth. */
PORTABLE int64_t coded_line_stride(const limb_coding *job) {
    return job->depth_fastest ? LIMBS * job->piece_depth : 1;
}

PORTABLE int64_t coded_depth_stride(const limb_coding *job) {
    return job->depth_fastest ? 1 : job->lines.count;
}

PORTABLE void code_element(const limb_coding *job, int64_t element) {
    int64_t area = job->lines.count * job->piece_depth;
    int64_t matrix = element / area;
    int64_t within = element - matrix * area;
    int64_t fast_size = job->depth_fastest ? job->piece_depth : job->lines.count;
    int64_t slow = within / fast_size;
    int64_t fast = within - slow * fast_size;
    int64_t line = job->depth_fastest ? slow : fast;
    int64_t step = job->depth_fastest ? fast : slow;
    int64_t group = matrix / job->pieces.count;
    int64_t piece = matrix - group * job->pieces.count;

    int64_t depth = (job->pieces.first + piece) * job->piece_depth + step;
    int64_t place = VIEW_OUTSIDE; /* the last piece is filled up with zeros */
    if (depth < axis_length(&job->view.axes[1])) {
        place = view_place(&job->view, job->groups.first + group, job->lines.first + line, depth);
    }
    limbs split = split_word(place == VIEW_OUTSIDE ? 0 : job->words[place]);

    int64_t block = job->piece_depth * coded_depth_stride(job);
    double *to = job->coded + matrix * LIMBS * area + line * coded_line_stride(job) +
                 step * coded_depth_stride(job);
    to[job->low_block * block] = split.low;
    to[job->middle_block * block] = split.middle;
    to[job->high_block * block] = split.high;
}

/* Adds up `sums`, which are [LIMB_SUMS, groups, pieces, rows, columns], into ring words. */
typedef struct {
    const double *sums;
    uint64_t *words;
    matrix_view view; /* has no padding, and no word twice */
    index_range groups, rows, columns;
    int64_t pieces;
    bool accumulate;
} limb_folding;

PORTABLE int64_t folding_elements(const limb_folding *job) {
    return job->groups.count * job->rows.count * job->columns.count;
}

PORTABLE void fold_element(const limb_folding *job, int64_t element) {
    int64_t area = job->rows.count * job->columns.count;
    int64_t group = element / area;
    int64_t within = element - group * area;
    int64_t row = within / job->columns.count;
    int64_t column = within - row * job->columns.count;
    uint64_t *word = job->words + view_place(&job->view, job->groups.first + group,
                                             job->rows.first + row, job->columns.first + column);
    uint64_t total = job->accumulate ? *word : 0;
    for (int64_t piece = 0; piece < job->pieces; piece++) {
        total += join_sums(job->sums + (group * job->pieces + piece) * area + within,
                           folding_elements(job) * job->pieces);
    }
    *word = total;
}

#endif

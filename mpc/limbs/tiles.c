#include "mpc/limbs/tiles.h"

/* Along the depth, the left operand's limbs lie in the order middle, low, high, and the right
 * one's in the order high, low, middle. Then each sum of mpc/limbs/limb.h is one matrix product,
 * of one block by one, or of two neighbouring blocks by two. */
enum { LEFT_MIDDLE, LEFT_LOW, LEFT_HIGH };
enum { RIGHT_HIGH, RIGHT_LOW, RIGHT_MIDDLE };

static const struct {
    int left, right, blocks;
} sum_blocks[LIMB_SUMS] = {
    {LEFT_LOW, RIGHT_LOW, 1},
    {LEFT_MIDDLE, RIGHT_LOW, 2},
    {LEFT_LOW, RIGHT_HIGH, 2},
    {LEFT_MIDDLE, RIGHT_MIDDLE, 1},
};

typedef struct {
    int64_t groups, pieces, rows, columns, piece_depth;
} tile_sizes;

static int64_t coded_doubles(const tile_sizes *tile, int64_t lines) {
    return tile->groups * tile->pieces * LIMBS * tile->piece_depth * lines;
}

static int64_t sum_doubles(const tile_sizes *tile) {
    return tile->groups * tile->pieces * LIMB_SUMS * tile->rows * tile->columns;
}

static int64_t tile_doubles(const tile_sizes *tile) {
    return coded_doubles(tile, tile->rows + tile->columns) + sum_doubles(tile);
}

/* The size of the fewest parts of at most `limit`, evened out so that the last is no sliver. */
static int64_t even_part(int64_t total, int64_t limit) {
    return divide_up(total, divide_up(total, limit));
}

/* Makes the matrices as large as fit, and then batches as many pieces and groups as fit. */
static tile_sizes choose_tile(const limb_machine *machine, int64_t groups, int64_t rows,
                              int64_t columns, int64_t depth) {
    tile_sizes tile = {1, 1, even_part(rows, GEMM_MAX_SIDE), even_part(columns, GEMM_MAX_SIDE),
                       even_part(depth, machine->depth_limit)};
    int64_t limit = max_i64(machine->scratch_limit, LIMB_LEAST_SCRATCH);
    while (tile_doubles(&tile) > limit) {
        int64_t *longest = tile.rows > tile.columns ? &tile.rows : &tile.columns;
        longest = tile.piece_depth > *longest ? &tile.piece_depth : longest;
        *longest = divide_up(*longest, 2);
    }
    int64_t batch = min_i64(limit / tile_doubles(&tile), GEMM_MAX_BATCH);
    tile.pieces = even_part(divide_up(depth, tile.piece_depth), batch);
    tile.groups = even_part(groups, batch / tile.pieces);
    return tile;
}

/* Steps through [0, total) in parts of `size`, starting from an empty range at 0. */
static bool advance(index_range *range, int64_t size, int64_t total) {
    range->first += range->count;
    range->count = min_i64(size, total - range->first);
    return range->count > 0;
}

/* A coded matrix from `block` on. Unless its depth is fastest, it is lines x depth to BLAS. */
static gemm_operand gemm_blocks(const limb_coding *job, int block, bool depth_first) {
    return (gemm_operand){
        .values = job->coded + block * job->piece_depth * coded_depth_stride(job),
        .transposed = job->depth_fastest != depth_first,
        .leading = (int)(job->depth_fastest ? coded_line_stride(job) : coded_depth_stride(job)),
        .stride = LIMBS * job->piece_depth * job->lines.count,
    };
}

static bool multiply_tile(const limb_machine *machine, const viewed_product *product,
                          const limb_coding *left, const limb_coding *right, double *sums) {
    limb_folding folding = {
        .sums = sums,
        .words = product->result,
        .view = product->result_view,
        .groups = left->groups,
        .rows = left->lines,
        .columns = right->lines,
        .pieces = left->pieces.count,
        .accumulate = product->accumulate || left->pieces.first > 0,
    };
    for (int sum = 0; sum < LIMB_SUMS; sum++) {
        /* Row-major rows x columns is column-major columns x rows, so the operands swap. */
        gemm_call call = {
            .m = (int)right->lines.count,
            .n = (int)left->lines.count,
            .k = (int)left->piece_depth * sum_blocks[sum].blocks,
            .batch = (int)(left->groups.count * left->pieces.count),
            .a = gemm_blocks(right, sum_blocks[sum].right, false),
            .b = gemm_blocks(left, sum_blocks[sum].left, true),
            .c = sums + sum * folding_elements(&folding) * folding.pieces,
        };
        if (!machine->gemm(machine->context, &call)) {
            return false;
        }
    }
    return machine->fold(machine->context, &folding);
}

/* All rows and columns, for the groups and pieces that the two jobs name. */
static bool multiply_batch(const limb_machine *machine, const viewed_product *product,
                           const tile_sizes *tile, limb_coding left, limb_coding right,
                           double *sums) {
    int64_t rows = axis_length(&left.view.axes[0]);
    int64_t columns = axis_length(&right.view.axes[0]);
    while (advance(&left.lines, tile->rows, rows)) {
        if (!machine->code(machine->context, &left)) {
            return false;
        }
        bool right_is_coded = left.lines.first > 0 && tile->columns == columns;
        for (right.lines = (index_range){0}; advance(&right.lines, tile->columns, columns);) {
            if ((!right_is_coded && !machine->code(machine->context, &right)) ||
                !multiply_tile(machine, product, &left, &right, sums)) {
                return false;
            }
        }
    }
    return true;
}

static limb_coding start_coding(const viewed_operand *operand, const tile_sizes *tile,
                                double *coded, int low, int middle, int high) {
    return (limb_coding){.words = operand->words,
                         .coded = coded,
                         .view = operand->view,
                         .piece_depth = tile->piece_depth,
                         .low_block = low,
                         .middle_block = middle,
                         .high_block = high,
                         .depth_fastest = operand->depth_fastest};
}

bool multiply_in_tiles(const limb_machine *machine, const viewed_product *product) {
    int64_t depth = axis_length(&product->left.view.axes[1]);
    tile_sizes tile =
        choose_tile(machine, product->groups, axis_length(&product->left.view.axes[0]),
                    axis_length(&product->right.view.axes[0]), depth);
    double *sums = machine->scratch(machine->context, tile_doubles(&tile));
    if (!sums) {
        return false;
    }
    limb_coding left = start_coding(&product->left, &tile, sums + sum_doubles(&tile), LEFT_LOW,
                                    LEFT_MIDDLE, LEFT_HIGH);
    limb_coding right =
        start_coding(&product->right, &tile, left.coded + coded_doubles(&tile, tile.rows),
                     RIGHT_LOW, RIGHT_MIDDLE, RIGHT_HIGH);
    int64_t pieces = divide_up(depth, tile.piece_depth);
    while (advance(&left.groups, tile.groups, product->groups)) {
        for (left.pieces = (index_range){0}; advance(&left.pieces, tile.pieces, pieces);) {
            right.groups = left.groups;
            right.pieces = left.pieces;
            if (!multiply_batch(machine, product, &tile, left, right, sums)) {
                return false;
            }
        }
    }
    return true;
}

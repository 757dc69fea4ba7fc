#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/backend/harness.h"
#include "tests/backend/reference.h"

TestSuite(products, .timeout = 120);

typedef uint64_t word_source(void);

/* Words whose signed limbs of 22, 21 and 21 bits are all just below their largest values, so that
 * a sum of over 2^11 limb products passes 2^53. They vary, so that its low bits are not all zero.
 */
static uint64_t high_limbs(void) {
    uint64_t low = (1 << 21) - next_between(1, 64);
    uint64_t middle = (1 << 20) - next_between(1, 64);
    uint64_t top = (1 << 20) - next_between(1, 64);
    return low + (middle << 22) + (top << 43);
}

static uint64_t low_limbs(void) {
    return -high_limbs();
}

/* Each limb, and each 32-bit half, at or next to a value where a carry starts. */
static uint64_t limb_edges(void) {
    const int starts[] = {0, 21, 22, 31, 32, 42, 43, 63};
    uint64_t word = 0;
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        word += (uint64_t)next_between(-1, 1) << starts[i];
    }
    return word;
}

static uint64_t *make_words(int64_t count, word_source *source) {
    uint64_t *words = random_words(count);
    for (int64_t i = 0; i < count && source != next_word; i++) {
        words[i] = source();
    }
    return words;
}

static void describe(const mpc_product *product, bool accumulate, char *text, size_t size) {
    const char *names[] = {"", "matmul", "conv", "input gradient", "weight gradient"};
    int64_t fields[sizeof(conv_shape) / sizeof(int64_t)];
    memcpy(fields, &product->conv, sizeof fields);
    size_t bytes = product->kind == PRODUCT_MATMUL ? sizeof(matmul_shape) : sizeof(conv_shape);
    int used = snprintf(text, size, "%s%s of shape", accumulate ? "accumulated " : "",
                        names[product->kind]);
    for (size_t i = 0; i < bytes / sizeof *fields; i++) {
        used += snprintf(text + used, size - used, " %" PRId64, fields[i]);
    }
}

static product_sizes measure(const mpc_product *product) {
    product_sizes sizes;
    if (!product_measure(product, &sizes)) {
        cr_assert_fail("the test's own product is malformed");
    }
    return sizes;
}

/* Runs the product twice: over other words, and added to them. */
static void expect_product(mpc_backend *backend, const mpc_product *product, const uint64_t *left,
                           const uint64_t *right, const uint64_t *expected) {
    product_sizes sizes = measure(product);
    guarded_array left_array = guarded_upload(backend, left, sizes.left);
    guarded_array right_array = guarded_upload(backend, right, sizes.right);
    char description[512];
    for (int accumulate = 0; accumulate < 2; accumulate++) {
        uint64_t *words = random_words(sizes.result);
        guarded_array result = guarded_upload(backend, words, sizes.result);
        backend->product(backend, product, left_array.words, right_array.words, result.words,
                         accumulate);
        for (int64_t i = 0; i < sizes.result; i++) {
            words[i] = expected[i] + (accumulate ? words[i] : 0);
        }
        describe(product, accumulate, description, sizeof description);
        guarded_finish(result, words, "result", description);
        free(words);
    }
    guarded_finish(left_array, left, "left operand", description);
    guarded_finish(right_array, right, "right operand", description);
}

static void check_product(mpc_backend *backend, mpc_product product, word_source *left_source,
                          word_source *right_source) {
    product_sizes sizes = measure(&product);
    uint64_t *left = make_words(sizes.left, left_source);
    uint64_t *right = make_words(sizes.right, right_source);
    uint64_t *expected = random_words(sizes.result);
    memset(expected, 0, sizes.result * sizeof *expected);
    reference_product(&product, left, right, expected);
    expect_product(backend, &product, left, right, expected);
    free(expected);
    free(right);
    free(left);
}

/* The bits of `layout` are the shape's four flags. */
enum { LEFT_TRANSPOSED = 1, RIGHT_TRANSPOSED = 2, LEFT_BATCHED = 4, RIGHT_BATCHED = 8 };
#define TRANSPOSITIONS 4
#define LAYOUTS 16

static mpc_product matmul(int64_t batch, int64_t rows, int64_t depth, int64_t columns,
                          int64_t layout) {
    return (mpc_product){PRODUCT_MATMUL,
                         .matmul = {batch, rows, depth, columns, !!(layout & LEFT_BATCHED),
                                    !!(layout & RIGHT_BATCHED), !!(layout & LEFT_TRANSPOSED),
                                    !!(layout & RIGHT_TRANSPOSED)}};
}

static void check_matmuls(mpc_backend *backend, const int64_t (*shapes)[4], size_t count,
                          int layouts) {
    for (const int64_t(*shape)[4] = shapes; shape < shapes + count; shape++) {
        for (int layout = 0; layout < layouts; layout++) {
            check_product(backend,
                          matmul((*shape)[0], (*shape)[1], (*shape)[2], (*shape)[3], layout),
                          next_word, next_word);
        }
    }
}

/* A square convolution, with the output size that PyTorch gives it. */
typedef struct {
    int64_t batch, groups, in_channels, out_channels, size, kernel, stride, pad, dilation;
} square_conv;

static conv_shape square(square_conv c) {
    int64_t out = (c.size + 2 * c.pad - c.dilation * (c.kernel - 1) - 1) / c.stride + 1;
    return (conv_shape){c.batch,
                        c.groups,
                        c.in_channels,
                        c.out_channels,
                        {c.size, c.size},
                        {out, out},
                        {c.kernel, c.kernel},
                        {c.stride, c.stride},
                        {c.dilation, c.dilation},
                        {c.pad, c.pad}};
}

static void check_conv(mpc_backend *backend, conv_shape shape) {
    for (int64_t kind = PRODUCT_CONV; kind <= PRODUCT_CONV_WEIGHT; kind++) {
        check_product(backend, (mpc_product){kind, .conv = shape}, next_word, next_word);
    }
}

static void check_square_convs(mpc_backend *backend, const square_conv *cases, size_t count) {
    for (size_t i = 0; i < count; i++) {
        check_conv(backend, square(cases[i]));
    }
}

static void empty_tensors(mpc_backend *backend) {
    const int64_t shapes[][4] = {{0, 3, 4, 5}, {2, 0, 4, 5}, {2, 3, 0, 5}, {2, 3, 4, 0}, {0}};
    check_matmuls(backend, shapes, COUNT_OF(shapes), LAYOUTS);

    conv_shape shape = square((square_conv){2, 2, 4, 6, 5, 3, 2, 1, 1});
    int64_t *counts[] = {&shape.batch, &shape.in_channels, &shape.out_channels, &shape.in[0],
                         &shape.in[1], &shape.out[0],      &shape.out[1]};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        int64_t kept = *counts[i];
        *counts[i] = 0;
        check_conv(backend, shape);
        *counts[i] = kept;
    }
}
ON_EVERY_MULTIPLIER(products, empty_tensors)

static void matmul_layouts(mpc_backend *backend) {
    const int64_t shapes[][4] = {{1, 1, 1, 1},   {3, 5, 7, 9}, {2, 13, 34, 35}, {4, 1, 40, 11},
                                 {3, 11, 40, 1}, {5, 9, 6, 3}, {200, 2, 3, 2},  {7, 40, 50, 60}};
    check_matmuls(backend, shapes, COUNT_OF(shapes), LAYOUTS);
}
ON_EVERY_MULTIPLIER(products, matmul_layouts)

static void matmul_tile_edges(mpc_backend *backend) {
    const int64_t depths[] = {1, 2, 3, 15, 16, 17, 31, 32, 33};
    for (int64_t rows = 1; rows <= 9; rows++) {
        for (int64_t columns = 1; columns <= 65; columns++) {
            int64_t depth = depths[next_word() % COUNT_OF(depths)];
            check_product(backend, matmul(1, rows, depth, columns, next_between(0, 3)), next_word,
                          next_word);
        }
    }
}
ON_EVERY_MULTIPLIER(products, matmul_tile_edges)

static void matmul_block_edges(mpc_backend *backend) {
    for (int64_t extra = -1; extra <= 1; extra++) {
        const int64_t shapes[][4] = {
            {1, 9, 256 + extra, 192 + extra}, {1, 10, 1024 + extra, 32 + extra},
            {1, 1, 32 + extra, 1024 + extra}, {1, 1024 + extra, 33, 1},
            {1, 2, 4096 + extra, 3},          {1, 128 + extra, 64 + extra, 128 + extra}};
        check_matmuls(backend, shapes, COUNT_OF(shapes), TRANSPOSITIONS);
    }
}
ON_MOST_MULTIPLIERS(products, matmul_block_edges)

static void matmul_thin_shapes(mpc_backend *backend) {
    const int64_t shapes[][4] = {{1, 1, 25088, 19}, {1, 1, 300, 2100}, {1, 2100, 300, 1},
                                 {1, 8, 515, 130},  {1, 130, 515, 7},  {1, 300, 1, 700}};
    check_matmuls(backend, shapes, COUNT_OF(shapes), TRANSPOSITIONS);
}
ON_MOST_MULTIPLIERS(products, matmul_thin_shapes)

/* Two levels with edges at both, a side that is cut first, groups, and convolutions that are plain
 * matrices or, for their padding or batch, only nearly. */
static void strassen_shapes(mpc_backend *backend) {
    const int64_t shapes[][4] = {{1, 209, 223, 201}};
    check_matmuls(backend, shapes, COUNT_OF(shapes), TRANSPOSITIONS);
    check_product(backend, matmul(1, 421, 403, 437, 0), next_word, next_word);
    check_product(backend, matmul(1, 144, 1100, 160, LEFT_TRANSPOSED), next_word, next_word);
    check_product(backend, matmul(2, 192, 200, 208, LAYOUTS - 2), next_word, next_word);
    const square_conv cases[] = {{1, 1, 200, 208, 15, 1, 1, 0, 1},
                                 {1, 1, 200, 208, 13, 1, 1, 1, 1},
                                 {2, 1, 200, 208, 10, 1, 1, 0, 1}};
    check_square_convs(backend, cases, COUNT_OF(cases));
}
BACKEND_TEST(products, strassen_shapes, portable, ON_CPU, "portable", 1)
BACKEND_TEST(products, strassen_shapes, avx2, ON_CPU, "avx2", 1)

/* Large enough for AVX-512, and for each of two threads. The reference is too slow for that. */
static void strassen_at_full_size(mpc_backend *backend) {
    mpc_product product = matmul(1, 1099, 1003, 1090, RIGHT_TRANSPOSED);
    product_sizes sizes = measure(&product);
    uint64_t *left = random_words(sizes.left), *right = random_words(sizes.right);
    uint64_t *expected = random_words(sizes.result);
    /* Strips are too thin for Strassen's method. */
    for (int64_t row = 0; row < product.matmul.rows; row += 32) {
        mpc_product strip = product;
        strip.matmul.rows = min_i64(32, product.matmul.rows - row);
        backend->product(backend, &strip, left + row * strip.matmul.depth, right,
                         expected + row * strip.matmul.columns, false);
    }
    expect_product(backend, &product, left, right, expected);
    free(expected);
    free(right);
    free(left);
}
BACKEND_TEST(products, strassen_at_full_size, best, ON_CPU, NULL, 1)
BACKEND_TEST(products, strassen_at_full_size, best_threads, ON_CPU, NULL, 2)
BACKEND_TEST(products, strassen_at_full_size, six_threads, ON_CPU, NULL, 6)

static void conv_layers(mpc_backend *backend) {
    const square_conv cases[] = {
        {1, 1, 3, 16, 45, 7, 2, 3, 1},  /* a ResNet's stem */
        {2, 1, 12, 13, 28, 3, 1, 1, 1}, /* its blocks, */
        {1, 1, 16, 32, 28, 3, 2, 1, 1}, /* those that halve the image, */
        {1, 1, 16, 32, 28, 1, 2, 0, 1}, /* their shortcuts */
        {1, 1, 200, 37, 7, 3, 1, 1, 1}, /* and its narrow end */
        {3, 1, 40, 24, 14, 1, 1, 0, 1}, /* pointwise */
        {2, 1, 96, 20, 1, 1, 1, 0, 1},  /* on one pixel */
        {2, 1, 8, 20, 5, 5, 1, 0, 1},   /* one filter covers the image, */
        {1, 1, 8, 20, 5, 5, 3, 1, 1},   /* and would, but for the padding */
        {2, 1, 5, 6, 19, 3, 1, 4, 4},   /* dilated */
        {2, 1, 3, 10, 32, 8, 8, 0, 1},  /* patches */
        {2, 1, 7, 1, 40, 3, 1, 1, 1},   /* one filter */
    };
    check_square_convs(backend, cases, COUNT_OF(cases));
}
ON_MOST_MULTIPLIERS(products, conv_layers)

static void conv_wide_filters(mpc_backend *backend) {
    check_conv(backend, square((square_conv){1, 1, 128, 256, 4, 5, 1, 2, 1}));
}
ON_MOST_MULTIPLIERS(products, conv_wide_filters)

static void conv_groups(mpc_backend *backend) {
    const square_conv cases[] = {
        {2, 24, 24, 24, 37, 3, 1, 1, 1}, /* depthwise, */
        {1, 24, 24, 24, 28, 3, 2, 1, 1}, /* with a stride, */
        {3, 5, 5, 5, 7, 7, 1, 3, 1},     /* large filters, */
        {2, 5, 5, 5, 13, 3, 1, 2, 2},    /* dilation, */
        {2, 6, 6, 18, 9, 3, 1, 1, 1},    /* or several filters to a channel */
        {1, 9, 9, 9, 7, 7, 1, 0, 1},     /* down to one pixel */
        {2, 4, 12, 4, 9, 3, 1, 1, 1},    /* one filter to a group */
        {2, 3, 15, 21, 14, 3, 2, 1, 1},    {1, 2, 32, 32, 14, 3, 1, 1, 1},
        {1, 700, 700, 700, 2, 3, 1, 1, 1},
    };
    check_square_convs(backend, cases, COUNT_OF(cases));
}
ON_MOST_MULTIPLIERS(products, conv_groups)

static void groups_example(mpc_backend *backend) {
    conv_shape shape = {1, 2, 2, 2, {1, 2}, {1, 2}, {1, 1}, {1, 1}, {1, 1}, {0, 0}};
    const uint64_t x[] = {1, 2, 3, 4};
    const uint64_t w[] = {10, 100};
    const uint64_t dy[] = {1, 1, 1, 1};
    expect_product(backend, &(mpc_product){PRODUCT_CONV, .conv = shape}, x, w,
                   (const uint64_t[]){10, 20, 300, 400});
    expect_product(backend, &(mpc_product){PRODUCT_CONV_INPUT, .conv = shape}, dy, w,
                   (const uint64_t[]){10, 10, 100, 100});
    expect_product(backend, &(mpc_product){PRODUCT_CONV_WEIGHT, .conv = shape}, x, dy,
                   (const uint64_t[]){3, 7});
}
ON_EVERY_MULTIPLIER(products, groups_example)

/* The two axes differ in everything, and the output may stop short of the input or pass it. */
static void conv_random_shapes(mpc_backend *backend) {
    for (int i = 0; i < 400; i++) {
        conv_shape shape = {.batch = next_between(1, 3)};
        shape.groups = next_between(1, 3);
        shape.in_channels = shape.groups * next_between(1, 5);
        shape.out_channels = shape.groups * next_between(1, 5);
        for (int axis = 0; axis < 2; axis++) {
            shape.in[axis] = next_between(1, axis ? 20 : 6);
            shape.kernel[axis] = next_between(1, 4);
            shape.stride[axis] = next_between(0, 1) ? 1 : next_between(2, 6);
            shape.dilation[axis] = next_between(1, 4);
            shape.pad[axis] = next_between(0, 4);
            shape.out[axis] = max_i64(1, shape.in[axis] / shape.stride[axis] + next_between(-2, 3));
        }
        check_conv(backend, shape);
    }
}
ON_EVERY_MULTIPLIER(products, conv_random_shapes)

/* Places that do not fit in 32 bits, most of them in the padding. */
static void conv_huge_steps(mpc_backend *backend) {
    const int64_t far = (int64_t)1 << 33;
    check_conv(backend,
               (conv_shape){2, 1, 2, 3, {3, 9}, {3, 9}, {3, 2}, {1, 1}, {far, 1}, {far, 0}});
    check_conv(backend,
               (conv_shape){2, 1, 2, 3, {3, 9}, {2, 3}, {2, 3}, {1, far}, {1, 1}, {0, far}});
}
ON_EVERY_MULTIPLIER(products, conv_huge_steps)

static void extreme_limbs(mpc_backend *backend) {
    word_source *const sources[][2] = {
        {high_limbs, high_limbs}, {high_limbs, low_limbs}, {limb_edges, limb_edges}};
    /* In the convolutions no single factor of the reduction's length passes 2^11. */
    const mpc_product products[] = {
        matmul(1, 5, 2047, 9, 0),
        matmul(1, 5, 2048, 9, LEFT_TRANSPOSED),
        matmul(1, 5, 2049, 9, RIGHT_TRANSPOSED),
        matmul(2, 9, 4099, 10, LEFT_BATCHED | RIGHT_BATCHED),
        matmul(1, 3, 17000, 4, 0),
        {PRODUCT_CONV, .conv = square((square_conv){1, 1, 230, 5, 5, 3, 1, 0, 1})},
        {PRODUCT_CONV, .conv = square((square_conv){2, 2, 1900, 4, 4, 3, 1, 1, 1})},
        {PRODUCT_CONV, .conv = square((square_conv){1, 2, 2, 2, 50, 48, 1, 0, 1})},
        {PRODUCT_CONV_INPUT, .conv = square((square_conv){1, 1, 3, 230, 5, 3, 1, 1, 1})},
        {PRODUCT_CONV_INPUT, .conv = square((square_conv){1, 2, 4, 2200, 6, 4, 2, 1, 1})},
        {PRODUCT_CONV_WEIGHT, .conv = square((square_conv){21, 1, 2, 3, 12, 3, 1, 0, 1})},
        {PRODUCT_CONV_WEIGHT, .conv = square((square_conv){12, 3, 3, 3, 28, 3, 1, 1, 1})},
    };
    for (size_t i = 0; i < COUNT_OF(products); i++) {
        for (size_t j = 0; j < COUNT_OF(sources); j++) {
            check_product(backend, products[i], sources[j][0], sources[j][1]);
        }
    }
}
ON_EVERY_MULTIPLIER(products, extreme_limbs)

static uint64_t all_ones(void) {
    return UINT64_MAX;
}

static void long_dot_products(mpc_backend *backend) {
    const uint64_t depths[] = {255, 256, 257, 2047, 2048, 2049, 65537, 2097217};
    for (size_t i = 0; i < COUNT_OF(depths); i++) {
        mpc_product product = matmul(1, 1, (int64_t)depths[i], 1, 0);
        uint64_t *words = make_words(product.matmul.depth, all_ones);
        expect_product(backend, &product, words, words, &depths[i]);
        free(words);
    }
}
ON_EVERY_MULTIPLIER(products, long_dot_products)

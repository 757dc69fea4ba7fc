/* The few operations of the product kernels that differ between instruction sets. */
#ifndef MPC_CPU_KERNELS_VECTOR_H
#define MPC_CPU_KERNELS_VECTOR_H

#include "mpc/steps/lanes.h"

#if STEP_LANES > 1
#include <immintrin.h>
#endif

PORTABLE lanes load_lanes(const uint64_t *from) {
    lanes value;
    memcpy(&value, from, sizeof value);
    return value;
}

PORTABLE void store_lanes(uint64_t *to, lanes value) {
    memcpy(to, &value, sizeof value);
}

PORTABLE uint64_t add_lanes(lanes value) {
    uint64_t words[STEP_LANES];
    store_lanes(words, value);
    uint64_t sum = 0;
    for (int lane = 0; lane < STEP_LANES; lane++) {
        sum += words[lane];
    }
    return sum;
}

/* Each set defines:
 *   TILE_ROWS, TILE_VECTORS  the part of the result that fits in its registers
 *   product_sum              a running sum of products, which starts as all zeros
 *   lane_mask                the lanes whose place (y, x) is inside an image
 * Masked loads give zero in the other lanes, and do not touch their addresses. */
#if STEP_LANES == 8

#define TILE_ROWS 4
#define TILE_VECTORS 4

typedef struct {
    lanes whole;
} product_sum;
typedef __mmask8 lane_mask;

PORTABLE void add_product(product_sum *sum, lanes a, lanes b) {
    /* On recent Intel cores vpmullq waits for its destination, so that is made an operand. */
    __asm__("vpmullq %1, %0, %0" : "+v"(a) : "v"(b));
    sum->whole += a;
}

PORTABLE lanes sum_value(product_sum sum) {
    return sum.whole;
}

PORTABLE lane_mask lanes_inside(lanes y, lanes x, lanes height, lanes width) {
    lane_mask rows = _mm512_cmplt_epu64_mask((__m512i)y, (__m512i)height);
    return _mm512_mask_cmplt_epu64_mask(rows, (__m512i)x, (__m512i)width);
}

PORTABLE lanes load_masked(const uint64_t *words, uint64_t first, lane_mask mask) {
    return (lanes)_mm512_maskz_loadu_epi64(mask, words + (int64_t)first);
}

PORTABLE lanes gather_masked(const uint64_t *words, lanes offsets, lane_mask mask) {
    return (lanes)_mm512_mask_i64gather_epi64(_mm512_setzero_si512(), mask, (__m512i)offsets, words,
                                              sizeof *words);
}

#elif STEP_LANES == 4

#define TILE_ROWS 2
#define TILE_VECTORS 2

/* AVX2 has no 64-bit multiply. The low halves' product is summed in full; the two products of a low
 * and a high half matter only mod 2^32, and are summed side by side. */
typedef struct {
    __m256i low, cross;
} product_sum;
typedef __m256i lane_mask;

PORTABLE void add_product(product_sum *sum, lanes a, lanes b) {
    __m256i swapped = _mm256_shuffle_epi32((__m256i)b, _MM_SHUFFLE(2, 3, 0, 1));
    sum->low = _mm256_add_epi64(sum->low, _mm256_mul_epu32((__m256i)a, (__m256i)b));
    sum->cross = _mm256_add_epi32(sum->cross, _mm256_mullo_epi32((__m256i)a, swapped));
}

PORTABLE lanes sum_value(product_sum sum) {
    lanes cross = (lanes)sum.cross;
    return (lanes)sum.low + ((cross + (cross >> 32)) << 32);
}

/* Only each lane's top bit counts. */
PORTABLE lane_mask lanes_inside(lanes y, lanes x, lanes height, lanes width) {
    return (lane_mask)(~(y | x) & (y - height) & (x - width));
}

PORTABLE lanes load_masked(const uint64_t *words, uint64_t first, lane_mask mask) {
    return (lanes)_mm256_maskload_epi64((const long long *)words + (int64_t)first, mask);
}

PORTABLE lanes gather_masked(const uint64_t *words, lanes offsets, lane_mask mask) {
    return (lanes)_mm256_mask_i64gather_epi64(_mm256_setzero_si256(), (const long long *)words,
                                              (__m256i)offsets, mask, sizeof *words);
}

#else

#define TILE_ROWS 2
#define TILE_VECTORS 2

typedef struct {
    lanes whole;
} product_sum;
typedef bool lane_mask;

PORTABLE void add_product(product_sum *sum, lanes a, lanes b) {
    sum->whole += a * b;
}

PORTABLE lanes sum_value(product_sum sum) {
    return sum.whole;
}

PORTABLE lane_mask lanes_inside(lanes y, lanes x, lanes height, lanes width) {
    return y < height && x < width;
}

PORTABLE lanes load_masked(const uint64_t *words, uint64_t first, lane_mask mask) {
    return mask ? words[first] : 0;
}

PORTABLE lanes gather_masked(const uint64_t *words, lanes offsets, lane_mask mask) {
    return load_masked(words, offsets, mask);
}

#endif

#endif

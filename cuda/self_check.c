/* A card, driver or cuBLAS that rounds would give wrong shares, which look just like right ones. So
 * each backend starts by computing two things whose answers are known. */
#include <stdlib.h>
#include <string.h>

#include "cuda/gpu.h"
#include "mpc/limbs/limb.h"

enum { SIDE = 16, DEPTH = LIMB_EXACT_DEPTH };

typedef struct {
    uint64_t matrix[SIDE][DEPTH];
    uint64_t product[SIDE][SIDE]; /* of the matrix and its transpose */
    uint64_t keystream[2];
} check_words;

/* AES-128 of the zero block under the zero key. */
static const uint8_t zero_key[STREAM_KEY_BYTES];
static const uint8_t zero_key_block[16] = {0x66, 0xe9, 0x4b, 0xd4, 0xef, 0x8a, 0x2c, 0x3b,
                                           0x88, 0x4c, 0xfa, 0x59, 0xca, 0x34, 0x2b, 0x2e};

/* Varied limbs just above their least values, so that the sums need all 53 bits. */
static void fill_matrix(check_words *host) {
    uint64_t varied = 1;
    for (int row = 0; row < SIDE; row++) {
        for (int step = 0; step < DEPTH; step++) {
            varied = varied * 6364136223846793005U + 1442695040888963407U;
            host->matrix[row][step] = LIMBS_LEAST_WORD + (varied >> 8 & LIMBS_LOW_BITS);
        }
    }
}

static bool product_is_right(const check_words *host) {
    for (int row = 0; row < SIDE; row++) {
        for (int column = 0; column < SIDE; column++) {
            uint64_t sum = 0;
            for (int step = 0; step < DEPTH; step++) {
                sum += host->matrix[row][step] * host->matrix[column][step];
            }
            if (host->product[row][column] != sum) {
                return false;
            }
        }
    }
    return true;
}

static void compute_on_device(mpc_backend *self, check_words *host) {
    int64_t words = sizeof *host / sizeof(uint64_t);
    uint64_t *device = self->allocate(self, words);
    if (!device) {
        return;
    }
    mpc_product product = {
        .kind = PRODUCT_MATMUL,
        .matmul = {
            .batch = 1, .rows = SIDE, .depth = DEPTH, .columns = SIDE, .right_transposed = 1}};
    self->upload(self, device, (const uint64_t *)host, words);
    self->product(self, &product, device, device,
                  device + offsetof(check_words, product) / sizeof(uint64_t), false);
    self->random(self, zero_key, 0, device + offsetof(check_words, keystream) / sizeof(uint64_t),
                 2);
    self->download(self, (uint64_t *)host, device, words);
    self->release(self, device);
}

bool gpu_self_check(mpc_backend *self) {
    check_words *host = calloc(1, sizeof *host);
    if (!host) {
        return error_no_memory(&self->error);
    }
    fill_matrix(host);
    compute_on_device(self, host);
    bool keystream_is_right = memcmp(host->keystream, zero_key_block, sizeof zero_key_block) == 0;
    if (!keystream_is_right || !product_is_right(host)) {
        error_set(&self->error, TACIT_DEVICE_FAILED,
                  "the GPU gave a wrong answer in its start-up check of %s, so it cannot be "
                  "trusted: use --device cpu",
                  keystream_is_right ? "fp64 products" : "AES");
    }
    free(host);
    return !error_failed(&self->error);
}

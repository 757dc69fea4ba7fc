/* The GPU's AES against OpenSSL's. */
#include <criterion/criterion.h>
#include <inttypes.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/backend/harness.h"

TestSuite(keystream, .timeout = 120);

/* Whole blocks, from the one that holds word `position`. */
static uint64_t *openssl_blocks(const uint8_t *key, uint64_t position, int64_t blocks) {
    uint8_t counter[16] = {0};
    for (int i = 0; i < 8; i++) {
        counter[15 - i] = (uint8_t)(position / 2 >> 8 * i);
    }
    uint8_t *bytes = calloc((size_t)blocks, 16);
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    int length = 0;
    cr_assert(bytes && cipher &&
              EVP_EncryptInit_ex(cipher, EVP_aes_128_ctr(), NULL, key, counter) &&
              EVP_EncryptUpdate(cipher, bytes, &length, bytes, (int)(16 * blocks)));
    EVP_CIPHER_CTX_free(cipher);
    return (uint64_t *)bytes;
}

static void check_stream(mpc_backend *backend, uint64_t position, int64_t words) {
    uint64_t *key = random_words(2);
    uint64_t *before = random_words(words);
    guarded_array out = guarded_upload(backend, before, words);
    backend->random(backend, (const uint8_t *)key, position, out.words, words);
    uint64_t *expected = openssl_blocks((const uint8_t *)key, position, words / 2 + 2);
    char description[64];
    snprintf(description, sizeof description, "from word %" PRIu64, position);
    guarded_finish(out, expected + position % 2, "keystream", description);
    free(expected);
    free(before);
    free(key);
}

/* Odd and even ends, and carries across the counter's bytes and its two halves. */
static void equals_openssl(mpc_backend *backend) {
    const uint64_t positions[] = {0, 508, ((uint64_t)1 << 33) - 4, 0x0123456789abcdeeU,
                                  UINT64_MAX - 9999};
    const int64_t counts[] = {0, 1, 2, 3, 64, 4097};
    for (size_t i = 0; i < 2 * COUNT_OF(positions); i++) {
        for (size_t j = 0; j < COUNT_OF(counts); j++) {
            check_stream(backend, positions[i / 2] + i % 2, counts[j]);
        }
    }
    check_stream(backend, 1, 1 << 18);
}

BACKEND_TEST(keystream, equals_openssl, limbs, ON_LIMBS, NULL, 1)
BACKEND_TEST(keystream, equals_openssl, cuda, ON_CUDA, NULL, 1)

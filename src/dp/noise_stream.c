#include "src/dp/noise_stream.h"

#include <sodium.h>
#include <string.h>

enum { BLOCK_BYTES = 64 };

bool noise_stream_open(noise_stream *stream, const uint8_t *key, uint64_t nonce, mpc_error *error) {
    if (sodium_init() < 0) {
        return error_set(error, TACIT_UNSUPPORTED, "cannot start libsodium");
    }
    *stream = (noise_stream){.nonce = nonce};
    if (key) {
        memcpy(stream->key, key, sizeof stream->key);
    } else {
        randombytes_buf(stream->key, sizeof stream->key);
    }
    return true;
}

void noise_stream_erase(noise_stream *stream) {
    sodium_memzero(stream, sizeof *stream);
}

void noise_stream_refill(noise_stream *stream) {
    static const uint8_t zeros[sizeof stream->words];
    crypto_stream_chacha20_xor_ic((uint8_t *)stream->words, zeros, sizeof zeros,
                                  (const uint8_t *)&stream->nonce, stream->next_block, stream->key);
    stream->next_block += sizeof zeros / BLOCK_BYTES;
    stream->words_left = NOISE_STREAM_WORDS;
}

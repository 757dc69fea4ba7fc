/* Karney's algorithm ("Sampling exactly from the normal distribution", 2016). It draws |z| = k + x,
 * with k whole and x in [0, 1), by comparing uniform real numbers whose digits are drawn only when
 * they matter. Rounding deviation * z needs only finitely many digits of x too. */
#include "src/dp/noise.h"

#include <sodium.h>

#include "src/dp/noise_stream.h"

/* Tests build with narrow digits, so that ties between them are common. */
#ifndef NOISE_DIGIT_BITS
#define NOISE_DIGIT_BITS 16
#endif
enum { DIGIT_BITS = NOISE_DIGIT_BITS, MOST_DIGITS = 512 / DIGIT_BITS };

typedef unsigned __int128 wide;

/* A uniform number in [0, 1), of which only the first digits have been drawn. */
typedef struct {
    unsigned known;
    uint16_t digits[MOST_DIGITS];
} lazy_real;

typedef struct {
    noise_stream stream;
    uint64_t bits, coins; /* the latter are 1 with chance e^(-1/2) */
    unsigned bits_left, coins_left;
    lazy_real x, chain[2];
    bool out_of_digits; /* a tie of 512 bits: the stream must be broken */
} sampler;

static inline unsigned take_bits(sampler *from, unsigned count) {
    if (from->bits_left < count) {
        from->bits = noise_stream_word(&from->stream);
        from->bits_left = 64;
    }
    unsigned bits = (unsigned)from->bits & ((1U << count) - 1);
    from->bits >>= count;
    from->bits_left -= count;
    return bits;
}

static inline void draw_real(sampler *from, lazy_real *real) {
    real->digits[0] = (uint16_t)take_bits(from, DIGIT_BITS);
    real->known = 1;
}

/* Digits are asked for in order. */
static inline unsigned digit_of(sampler *from, lazy_real *real, unsigned place) {
    if (place == real->known) {
        real->digits[real->known++] = (uint16_t)take_bits(from, DIGIT_BITS);
    }
    return real->digits[place];
}

static bool is_less_after_tie(sampler *from, lazy_real *a, lazy_real *b) {
    for (unsigned place = 1; place < MOST_DIGITS; place++) {
        unsigned ours = digit_of(from, a, place), theirs = digit_of(from, b, place);
        if (ours != theirs) {
            return ours < theirs;
        }
    }
    from->out_of_digits = true;
    return false;
}

static inline bool is_less(sampler *from, lazy_real *a, lazy_real *b) {
    if (__builtin_expect(a->digits[0] == b->digits[0], 0)) {
        return is_less_after_tie(from, a, b);
    }
    return a->digits[0] < b->digits[0];
}

/* Keeps each set bit with chance 1 / denominator, by comparing random bits with that fraction's. */
static uint64_t thin(sampler *from, uint64_t lanes, uint64_t denominator) {
    uint64_t kept = 0;
    for (uint64_t remainder = 1; lanes && remainder;) {
        remainder *= 2;
        uint64_t digit = -(uint64_t)(remainder >= denominator);
        remainder -= denominator & digit;
        uint64_t decided = lanes & noise_stream_word(&from->stream);
        kept |= decided & digit;
        lanes ^= decided;
    }
    return kept;
}

/* Makes 64 coins at once. A lane lasts n rounds with chance 1 / (2^n n!), so the chance that it
 * lasts an even number is the series of e^(-1/2). */
static void refill_coins(sampler *from) {
    uint64_t lanes = UINT64_MAX;
    from->coins = UINT64_MAX;
    for (uint64_t round = 1; lanes; round++) {
        lanes = thin(from, lanes, 2 * round);
        from->coins ^= lanes;
    }
    from->coins_left = 64;
}

/* How many coins come up before one does not: n or more with chance e^(-n/2). */
static inline uint64_t run_of_coins(sampler *from) {
    for (uint64_t run = 0;; refill_coins(from)) {
        unsigned ones = ~from->coins ? (unsigned)__builtin_ctzll(~from->coins) : 64;
        if (ones < from->coins_left) {
            from->coins = from->coins >> ones >> 1;
            from->coins_left -= ones + 1;
            return run + ones;
        }
        run += from->coins_left;
    }
}

/* True with chance (2k + x) / (2k + 2). */
static inline bool passes(sampler *from, uint64_t k, lazy_real *spare) {
    uint64_t part = k ? noise_stream_below(&from->stream, 2 * k + 2) : take_bits(from, 1);
    draw_real(from, spare);
    return (part < 2 * k) | ((part == 2 * k) & is_less(from, spare, &from->x));
}

/* True with chance e^(-xp), where p is the chance above. A falling chain below x, each link of
 * which also passes, has n links or more with chance (xp)^n / n!. */
static inline bool chain_is_even(sampler *from, uint64_t k) {
    lazy_real *last = &from->x;
    for (unsigned odd = 0;; odd ^= 1) {
        lazy_real *next = &from->chain[odd];
        draw_real(from, next);
        bool falls = is_less(from, next, last);
        if (!(falls & passes(from, k, &from->chain[odd ^ 1]))) {
            return !odd;
        }
        last = next;
    }
}

/* Returns k and leaves x in the sampler. Their density is e^(-k/2) from the first run, times
 * e^(-k(k - 1)/2) from the second, times e^(-x(2k + x)/2) from the chains: e^(-(k + x)^2/2). */
static inline uint64_t draw_magnitude(sampler *from) {
    for (;;) {
        uint64_t k = run_of_coins(from);
        if (k > 1 && run_of_coins(from) < k * (k - 1)) {
            continue;
        }
        draw_real(from, &from->x);
        uint64_t chains = 0;
        while (chains <= k && chain_is_even(from, k)) {
            chains++;
        }
        if (chains > k || from->out_of_digits) {
            return k;
        }
    }
}

/* The whole part of factor * x, which is (part + factor * rest) / unit, where rest in [0, 1) is
 * what follows the digits used so far. */
static inline uint64_t scaled_fraction(sampler *from, uint64_t factor) {
    wide part = 0, unit = 1;
    unsigned place = 0;
    /* These digits leave two candidates at most. */
    for (; unit < factor; place++) {
        part = (part << DIGIT_BITS) + (wide)factor * digit_of(from, &from->x, place);
        unit <<= DIGIT_BITS;
    }
    uint64_t whole = (uint64_t)(part >> place * DIGIT_BITS);
    /* The larger one it is if factor * rest reaches `gap`. */
    wide gap = unit - (part & (unit - 1));
    for (; gap < factor; place++) {
        if (place == MOST_DIGITS) {
            from->out_of_digits = true;
            break;
        }
        wide reached = (wide)factor * digit_of(from, &from->x, place);
        gap <<= DIGIT_BITS;
        if (reached >= gap) {
            return whole + 1;
        }
        gap -= reached;
    }
    return whole;
}

bool noise_fill(int64_t *values, size_t count, uint64_t deviation, mpc_error *error) {
    if (deviation > NOISE_MOST_DEVIATION) {
        return error_set(error, TACIT_OUT_OF_RANGE, "the noise is too large for fixed point");
    }
    sampler from = {0};
    if (!noise_stream_open(&from.stream, NULL, 0, error)) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        uint64_t k = draw_magnitude(&from);
        uint64_t magnitude = deviation * k + (scaled_fraction(&from, 2 * deviation) + 1) / 2;
        uint64_t negative = -(uint64_t)take_bits(&from, 1);
        values[i] = (int64_t)((magnitude ^ negative) - negative);
    }
    bool ok = !from.out_of_digits;
    sodium_memzero(&from, sizeof from);
    return ok || error_set(error, TACIT_UNSUPPORTED, "the source of random bits is broken");
}

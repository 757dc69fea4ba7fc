/* The fixed menu of what the dealer makes. Each entry is a function of at most two masks, and is
 * described in its protocol's file, for the parties and the dealer alike. */
#ifndef PROTOCOLS_CORRELATION_H
#define PROTOCOLS_CORRELATION_H

#include "protocols/lowering.h"

enum {
    CORRELATION_PRODUCT = 1,
    CORRELATION_MASK_PARTS = 2,
    CORRELATION_DIGIT_TABLES = 3,
    CORRELATION_MERGE = 4,
    CORRELATION_BIT_WORDS = 5,
    CORRELATION_AND = 6,
    CORRELATION_NEGATED_MASK = 7,
    CORRELATION_MASK_BITS = 8,
    CORRELATION_PAIRED_PRODUCT = 9,
};

#define MAX_SHIFT 60

/* Words whose shares add up field by field. */
typedef struct {
    int64_t words;
    uint64_t field_tops;
} shared_words;

/* One holder's stream, which `step` adds to a mask in place of a plain sum. */
typedef struct {
    uint64_t holder; /* as a set; empty if there is none */
    mpc_step step;
} turned_stream;

typedef struct {
    shared_words masks[REQUEST_MAX_MASKS];
    turned_stream turned[REQUEST_MAX_MASKS];
    shared_words result[2]; /* one after the other */
    mpc_step step;          /* makes the result from the masks, unless that is a product */
} correlation;

/* False for a request that is not on the menu. */
bool describe_correlation(const mpc_request *request, correlation *described);

bool describe_product(const mpc_request *request, correlation *described);
bool describe_paired_product(const mpc_request *request, correlation *described);
void describe_mask_parts(const mpc_request *request, correlation *described);
void describe_digit_tables(element_settings settings, correlation *described);
void describe_merge(element_settings settings, correlation *described);
void describe_bit_words(element_settings settings, correlation *described);
void describe_and(element_settings settings, correlation *described);
void describe_negated_mask(element_settings settings, correlation *described);
void describe_mask_bits(element_settings settings, correlation *described);

static inline bool is_product(const mpc_request *request) {
    return request->kind == CORRELATION_PRODUCT || request->kind == CORRELATION_PAIRED_PRODUCT;
}

static inline int64_t correlation_words(const correlation *described) {
    return described->result[0].words + described->result[1].words;
}

#define NO_MASK ((plan_mask){PLAN_NONE, 0, 0})

/* Asks for any entry but a product, shared among all parties in a new buffer. */
plan_span ask_dealer(lowering *l, int64_t kind, element_settings settings, plan_mask first,
                     plan_mask second);

#endif

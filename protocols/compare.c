/* Comparison with a public threshold; mpc/steps/compare.h has the arithmetic. It uses truncation's
 * opening, so dropping surplus bits costs nothing more, and all thresholds share one set of tables.
 *
 * Per element, after that opening: 2 rounds. With no surplus a party sends 33 bits and the dealer
 * 329; with a surplus of 16 they send 25 and 217. */
#include "protocols/correlation.h"
#include "protocols/protocols.h"

void describe_digit_tables(element_settings settings, correlation *described) {
    int64_t words = table_planes(settings.shift) * plane_words(settings.elements);
    described->masks[0] = (shared_words){settings.elements, FIELDS_OF_WORDS};
    described->result[0] = (shared_words){words, FIELDS_OF_BITS};
    described->step = planes_step(STEP_DEAL_DIGIT_TABLES, settings);
}

void describe_merge(element_settings settings, correlation *described) {
    int64_t words = plane_words(settings.elements);
    described->masks[0] = (shared_words){opened_planes(settings.digits) * words, FIELDS_OF_BITS};
    described->result[0] =
        (shared_words){merge_product_planes(settings.digits) * words, FIELDS_OF_BITS};
    described->step = planes_step(STEP_DEAL_MERGE, settings);
}

static void deal_tables(lowering *l, mpc_value *x, plan_mask mask) {
    x->first_table_buffer = l->plan->buffers.count;
    FOR_PIECES (part, l, x) {
        element_settings settings = {.elements = part.count, .shift = surplus_bits(x)};
        ask_dealer(l, CORRELATION_DIGIT_TABLES, settings, mask_part(mask, part.start), NO_MASK);
    }
}

static plan_span tables_of(const lowering *l, const mpc_value *x, piece part) {
    return piece_buffer(l, x->first_table_buffer, part,
                        table_planes(surplus_bits(x)) * plane_words(part.count));
}

static plan_span room_for_digits(lowering *l, int64_t digits, plan_span last) {
    return digits == 1 ? last
                       : plan_new_buffer(l->plan, digit_planes(digits) * last.words, l->everyone);
}

/* One round of AND gates, with masks of its own. */
static void merge_digits(lowering *l, element_settings settings, plan_span planes, plan_span out) {
    int64_t words = opened_planes(settings.digits) * plane_words(settings.elements);
    masked_form form = {plan_new_buffer(l->plan, words, l->everyone),
                        plan_new_mask(l->plan, words, l->everyone)};
    open_masked(l, form, span_part(planes, 0, words), STEP_ADD_FIELDS, FIELDS_OF_BITS);
    plan_span masks = plan_expand_mask(l->plan, form.mask, words);
    plan_span products = ask_dealer(l, CORRELATION_MERGE, settings, form.mask, NO_MASK);
    PLAN_STEP(l->plan, planes_step(STEP_MERGE_DIGITS, settings), out, form.opened, masks, products,
              planes);
}

static mpc_value *compare_shares(lowering *l, mpc_value *x, int64_t threshold) {
    masked_form opening = opening_of(l, x);
    if (x->first_table_buffer == PLAN_NONE) {
        deal_tables(l, x, opening.mask);
    }
    plan_span result = plan_new_buffer(l->plan, plane_words(x->words.words), l->everyone);
    FOR_PIECES (part, l, x) {
        element_settings settings = {
            .elements = part.count, .shift = surplus_bits(x), .threshold = threshold};
        settings.digits = digit_count(settings.shift);
        plan_span planes = room_for_digits(l, settings.digits, plane_of(result, part));
        PLAN_STEP(l->plan, planes_step(STEP_LOOK_UP_DIGITS, settings), planes,
                  elements_of(opening.opened, part), tables_of(l, x, part));
        for (; settings.digits > 1; settings.digits = merge_groups(settings.digits)) {
            plan_span merged =
                room_for_digits(l, merge_groups(settings.digits), plane_of(result, part));
            merge_digits(l, settings, planes, merged);
            planes = merged;
        }
    }
    return value_of_bits(l, x, result);
}

mpc_value *lower_above(lowering *l, mpc_value *x, int64_t threshold) {
    /* Comparing while truncating has room only for thresholds as small as the truncated value. */
    if (x->known != KNOWN_TO_NONE || llabs(threshold) >= (int64_t)1 << (62 - surplus_bits(x))) {
        x = lower_settle(l, x);
    }
    for (int32_t i = 0; i < x->comparison_count; i++) {
        if (x->comparisons[i].threshold == threshold) {
            return x->comparisons[i].result;
        }
    }
    mpc_value *result =
        x->known == KNOWN_TO_NONE
            ? compare_shares(l, x, threshold)
            : clear_step(l, STEP_CLEAR_ABOVE, (element_settings){.threshold = threshold}, x, 0);
    if (x->comparison_count < VALUE_MAX_COMPARISONS) {
        x->comparisons[x->comparison_count].threshold = threshold;
        x->comparisons[x->comparison_count++].result = result;
    }
    return result;
}

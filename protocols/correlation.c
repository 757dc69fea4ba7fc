#include "protocols/correlation.h"

bool describe_correlation(const mpc_request *request, correlation *described) {
    memset(described, 0, sizeof *described);
    element_settings settings = request->element;
    if (settings.elements < 0 || settings.elements > MPC_MAX_ELEMENTS || settings.shift < 0 ||
        settings.shift > MAX_SHIFT || settings.digits < 0 || settings.digits > digit_count(0)) {
        return false;
    }
    switch (request->kind) {
    case CORRELATION_PRODUCT:
        return describe_product(request, described);
    case CORRELATION_PAIRED_PRODUCT:
        return describe_paired_product(request, described);
    case CORRELATION_MASK_PARTS:
        describe_mask_parts(request, described);
        return true;
    case CORRELATION_DIGIT_TABLES:
        describe_digit_tables(settings, described);
        return true;
    case CORRELATION_MERGE:
        if (settings.digits < 2) {
            return false;
        }
        describe_merge(settings, described);
        return true;
    case CORRELATION_BIT_WORDS:
        describe_bit_words(settings, described);
        return true;
    case CORRELATION_AND:
        describe_and(settings, described);
        return true;
    case CORRELATION_NEGATED_MASK:
        describe_negated_mask(settings, described);
        return true;
    case CORRELATION_MASK_BITS:
        describe_mask_bits(settings, described);
        return true;
    default:
        return false;
    }
}

plan_span ask_dealer(lowering *l, int64_t kind, element_settings settings, plan_mask first,
                     plan_mask second) {
    mpc_request request;
    memset(&request, 0, sizeof request);
    request.kind = kind;
    request.element = settings;
    /* The dealer has no use for a threshold, so it is not told. */
    request.element.threshold = 0;
    request.masks[1].holders = second.holders;
    correlation described;
    describe_correlation(&request, &described);
    plan_span out = plan_new_buffer(l->plan, correlation_words(&described), l->everyone);
    plan_deal(l->plan, &request, (plan_mask[]){first, second}, out);
    return out;
}

/* Products by Beaver triples of the product's own shape.
 *
 * With x = x' + a and y = y' + b, where x' and y' are opened and a and b are masks,
 *     x y = x' y + a y' + a b.
 * The holders of y compute the first term and the holders of a the second; the dealer shares the
 * third. If y is private, only its owner needs x', and that owner needs no share of a. Then every
 * process computes one product instead of two, and the owner sends nothing for x. Two parties get
 * there for shared operands too, by protocols/paired_product.c.
 *
 * 1 round; 64 bits for each element of an operand that is not masked yet, to each party that needs
 * it; and 64 bits from the dealer for each element of the result. */
#include "protocols/correlation.h"
#include "protocols/protocols.h"

bool describe_product(const mpc_request *request, correlation *described) {
    product_sizes sizes;
    if (!product_measure(&request->product, &sizes)) {
        return false;
    }
    described->masks[0] = (shared_words){sizes.left, FIELDS_OF_WORDS};
    described->masks[1] = (shared_words){sizes.right, FIELDS_OF_WORDS};
    described->result[0] = (shared_words){sizes.result, FIELDS_OF_WORDS};
    return true;
}

/* x minus a mask, at `audience` and perhaps others. */
static masked_form masked_for(lowering *l, mpc_value *x, mpc_ranks audience) {
    mpc_ranks holders = x->words.where;
    if (x->known == KNOWN_TO_ONE) {
        audience = l->everyone & ~holders;
    } else if (ranks_count(audience) == 1) {
        holders &= ~audience;
    }
    for (int32_t i = 0; i < x->masked_count; i++) {
        if ((x->masked[i].opened.where & audience) == audience) {
            return x->masked[i];
        }
    }
    masked_form whole = {plan_new_buffer(l->plan, x->words.words, audience),
                         plan_new_mask(l->plan, x->words.words, holders)};
    FOR_PIECES (part, l, x) {
        masked_form form = {elements_of(whole.opened, part), mask_part(whole.mask, part.start)};
        open_masked(l, form, elements_of(x->words, part), STEP_SUBTRACT_FIELDS, FIELDS_OF_WORDS);
    }
    if (x->masked_count < NODE_MAX_MASKS) {
        x->masked[x->masked_count++] = whole;
    }
    return whole;
}

/* Lets `owner` take its own share out of the mask of a form that all have. */
static masked_form without_mask_at(lowering *l, masked_form form, mpc_ranks owner) {
    int64_t words = form.opened.words;
    plan_mask own = form.mask;
    own.holders = owner;
    plan_span own_share = plan_expand_mask(l->plan, own, words);
    plan_span opened = plan_new_buffer(l->plan, words, owner);
    PLAN_STEP(l->plan, fields_step(STEP_ADD_FIELDS, words, FIELDS_OF_WORDS), opened, form.opened,
              own_share);
    form.mask.holders &= ~owner;
    return (masked_form){opened, form.mask};
}

/* x' y + a y', where y is operand number `y`. */
static void write_two_terms(lowering *l, const mpc_product *product, const masked_form forms[2],
                            int y, plan_span y_words, plan_span out) {
    int x = 1 - y;
    mpc_ranks y_holders = y_words.where;
    plan_span factors[2];
    factors[x] = forms[x].opened;
    factors[y] = y_words;
    plan_product(l->plan, product, span_only_at(out, y_holders), factors[0], factors[1], false);
    factors[x] = plan_expand_mask(l->plan, forms[x].mask, forms[x].opened.words);
    factors[y] = forms[y].opened;
    plan_span second = span_only_at(out, forms[x].mask.holders);
    plan_product(l->plan, product, span_only_at(second, ~y_holders), factors[0], factors[1], false);
    plan_product(l->plan, product, span_only_at(second, y_holders), factors[0], factors[1], true);
}

static plan_span multiply_secrets(lowering *l, const mpc_product *product, int64_t count,
                                  mpc_value *operands[2]) {
    int y = operands[1]->known == KNOWN_TO_ONE || operands[0]->known != KNOWN_TO_ONE;
    int x = 1 - y;
    bool y_private = operands[y]->known == KNOWN_TO_ONE;
    mpc_ranks y_holders = operands[y]->words.where;
    masked_form forms[2];
    forms[y] = masked_for(l, operands[y], l->everyone);
    forms[x] = masked_for(l, operands[x], y_private ? y_holders : l->everyone);
    if (y_private && (forms[x].mask.holders & y_holders)) {
        forms[x] = without_mask_at(l, forms[x], y_holders);
    }
    plan_span out = plan_new_buffer(l->plan, count, y_holders | forms[x].mask.holders);
    bool paired = !y_private && out.where == forms[x].mask.holders && pairing_pays(product, forms);
    if (paired) {
        write_paired_product(l, product, forms, out);
    } else {
        write_two_terms(l, product, forms, y, operands[y]->words, out);
    }

    /* The dealer's term comes last, to give the dealer the most time. */
    mpc_request request;
    memset(&request, 0, sizeof request);
    request.kind = paired ? CORRELATION_PAIRED_PRODUCT : CORRELATION_PRODUCT;
    memcpy(&request.product, product, sizeof *product);
    plan_span third = plan_new_buffer(l->plan, count, out.where);
    plan_deal(l->plan, &request, (plan_mask[]){forms[0].mask, forms[1].mask}, third);
    PLAN_STEP(l->plan, fields_step(STEP_ADD_FIELDS, count, FIELDS_OF_WORDS), out, out, third);
    return out;
}

static bool selects(const mpc_value *bits, const mpc_value *x, int64_t count) {
    return bits->has_bits && x->known == KNOWN_TO_NONE && bits->words.words == count &&
           x->words.words == count;
}

mpc_value *lower_product(lowering *l, const mpc_product *product, mpc_value *left,
                         mpc_value *right) {
    product_sizes sizes;
    product_measure(product, &sizes);
    if (product->kind == PRODUCT_ELEMENTWISE && selects(left, right, sizes.result)) {
        return lower_select(l, left, right, 0);
    }
    if (product->kind == PRODUCT_ELEMENTWISE && selects(right, left, sizes.result)) {
        return lower_select(l, right, left, 0);
    }
    left = lower_settle(l, left);
    right = lower_settle(l, right);
    int64_t scale = left->scale + right->scale;
    bool one_owner = left->known == KNOWN_TO_ONE && right->known == KNOWN_TO_ONE &&
                     left->words.where == right->words.where;
    if (left->known != KNOWN_TO_ALL && right->known != KNOWN_TO_ALL && !one_owner) {
        plan_span words = multiply_secrets(l, product, sizes.result, (mpc_value *[]){left, right});
        return value_of_words(l, words, KNOWN_TO_NONE, scale);
    }
    mpc_value *result =
        value_like(l, left->known == KNOWN_TO_ALL ? right : left, sizes.result, scale);
    plan_product(l->plan, product, result->words, left->words, right->words, false);
    return result;
}

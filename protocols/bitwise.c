/* Bitwise operations on XOR shares of whole words; mpc/steps/bitwise.h has the arithmetic. Every
 * result gets both XOR and additive shares, and the scheduler drops whichever nothing needs.
 *
 * Per element:         rounds   a party sends   the dealer sends
 *   AND                1        128 bits        64     a Beaver triple
 *   to XOR shares      7        1472            768    an edaBit and 11 ANDs
 *   to additive ones   1        64              4096   a daBit for each bit */
#include "protocols/correlation.h"
#include "protocols/protocols.h"

#define BITS_IN_WORD 64

void describe_and(element_settings settings, correlation *described) {
    described->masks[0] = described->masks[1] = described->result[0] =
        (shared_words){settings.elements, FIELDS_OF_BITS};
    described->step = element_step(STEP_AND, 1, settings.elements, settings);
}

void describe_negated_mask(element_settings settings, correlation *described) {
    tacit_shape flat = TACIT_SHAPE(settings.elements);
    described->masks[0] = (shared_words){settings.elements, FIELDS_OF_WORDS};
    described->result[0] = (shared_words){settings.elements, FIELDS_OF_BITS};
    described->step =
        strided_step(STEP_MIX, &flat, shape_view(&flat, 1), shape_view(&flat, 1), (step_view){0});
    described->step.strided.factors[0] = UINT64_MAX;
}

void describe_mask_bits(element_settings settings, correlation *described) {
    int64_t bits = BITS_IN_WORD - settings.shift;
    described->masks[0] = (shared_words){settings.elements, FIELDS_OF_BITS};
    described->result[0] = (shared_words){bits * settings.elements, FIELDS_OF_WORDS};
    described->step = element_step(STEP_DEAL_BIT_WORDS, bits, settings.elements, settings);
}

static plan_span room_like(lowering *l, plan_span words) {
    return plan_new_buffer(l->plan, words.words, l->everyone);
}

static plan_span xor_into(lowering *l, plan_span out, plan_span a, plan_span b) {
    PLAN_STEP(l->plan, fields_step(STEP_ADD_FIELDS, out.words, FIELDS_OF_BITS), out, a, b);
    return out;
}

static plan_span and_into(lowering *l, plan_span out, plan_span a, plan_span b, plan_span added) {
    PLAN_STEP(l->plan, element_step(STEP_AND, 1, out.words, (element_settings){0}), out, a, b,
              added);
    return out;
}

static plan_span shifted_left(lowering *l, plan_span x, int64_t places) {
    plan_span out = plan_new_buffer(l->plan, x.words, x.where);
    PLAN_STEP(l->plan, element_step(STEP_SHIFT, 1, x.words, (element_settings){.shift = -places}),
              out, x);
    return out;
}

static masked_form open_xor_masked(lowering *l, plan_span share) {
    masked_form form = {room_like(l, share), plan_new_mask(l->plan, share.words, l->everyone)};
    open_masked(l, form, share, STEP_ADD_FIELDS, FIELDS_OF_BITS);
    return form;
}

/* With fresh masks a and b, and ^ for XOR: xy = (x ^ a) y ^ (y ^ b) a ^ ab. */
static plan_span and_gate(lowering *l, plan_span out, plan_span x, plan_span y) {
    masked_form left = open_xor_masked(l, x);
    masked_form right = open_xor_masked(l, y);
    plan_span a = plan_expand_mask(l->plan, left.mask, x.words);
    plan_span ab = ask_dealer(l, CORRELATION_AND, (element_settings){.elements = x.words},
                              left.mask, right.mask);
    return and_into(l, out, left.opened, y, and_into(l, room_like(l, x), right.opened, a, ab));
}

/* A Kogge-Stone adder, for a public word and an XOR-shared one. */
static void add_bitwise(lowering *l, plan_span out, plan_span known, plan_span share) {
    plan_span once = span_only_at(known, ranks_lowest(l->everyone));
    plan_span half_sum = xor_into(l, room_like(l, share), once, share);
    plan_span carries = and_into(l, room_like(l, share), known, share, (plan_span){0});
    plan_span passes = half_sum;
    for (int64_t reach = 1; reach < BITS_IN_WORD; reach *= 2) {
        plan_span from_below = shifted_left(l, carries, reach);
        plan_span arriving = and_gate(l, room_like(l, share), passes, from_below);
        carries = xor_into(l, room_like(l, share), carries, arriving);
        plan_span passes_below = shifted_left(l, passes, reach);
        passes = and_gate(l, room_like(l, share), passes, passes_below);
    }
    xor_into(l, out, half_sum, shifted_left(l, carries, 1));
}

/* A value that someone knows is its own only share. Any other is its opening less the mask. */
static mpc_value *xor_shares_of(lowering *l, mpc_value *x) {
    x = lower_settle(l, x);
    if (x->known != KNOWN_TO_NONE) {
        return x;
    }
    if (!x->xor_shares) {
        masked_form opening = opening_of(l, x);
        plan_span words = room_like(l, x->words);
        FOR_PIECES (part, l, x) {
            plan_span negated =
                ask_dealer(l, CORRELATION_NEGATED_MASK, (element_settings){.elements = part.count},
                           mask_part(opening.mask, part.start), NO_MASK);
            add_bitwise(l, elements_of(words, part), elements_of(opening.opened, part), negated);
        }
        x->xor_shares = value_of_words(l, words, KNOWN_TO_NONE, 0);
    }
    return x->xor_shares;
}

/* The `sign_copies` highest bits only repeat the sign, and cost the dealer nothing. */
static mpc_value *value_of_xor_shares(lowering *l, mpc_value *shares, int64_t sign_copies) {
    if (shares->known != KNOWN_TO_NONE) {
        return shares;
    }
    mpc_value *x = value_of_words(l, room_like(l, shares->words), KNOWN_TO_NONE, 0);
    x->xor_shares = shares;
    int64_t batch = l->piece_elements / BITS_IN_WORD; /* whose daBits fill a piece */
    FOR_PIECES (part, l, shares) {
        masked_form form = open_xor_masked(l, elements_of(shares->words, part));
        for (int64_t done = 0; done < part.count; done += batch) {
            element_settings settings = {.elements = min_i64(batch, part.count - done),
                                         .shift = min_i64(sign_copies, MAX_SHIFT)};
            plan_span bits =
                ask_dealer(l, CORRELATION_MASK_BITS, settings, mask_part(form.mask, done), NO_MASK);
            PLAN_STEP(l->plan, element_step(STEP_JOIN_BITS, 1, settings.elements, settings),
                      span_part(x->words, part.start + done, settings.elements),
                      span_part(form.opened, done, settings.elements), bits);
        }
    }
    return x;
}

static const mpc_value *broadcast_shares(lowering *l, const node_spec *result, mpc_value *x,
                                         const tacit_shape *shape) {
    node_spec spec = {.shape = result->shape, .view = shape_view(shape, result->shape.rank)};
    x = xor_shares_of(l, x);
    return x->words.words == shape_count(&spec.shape) ? x : lower_view(l, &spec, x);
}

mpc_value *lower_gate(lowering *l, const graph_node *node, mpc_value *const *values) {
    const mpc_value *in[2];
    mpc_value combined = {.known = KNOWN_TO_ALL};
    for (int i = 0; i < 2; i++) {
        const graph_node *input = node->inputs[i];
        in[i] = broadcast_shares(l, &node->spec, values[input->place], &input->spec.shape);
        include_operand(&combined, in[i]);
    }
    bool local = node->spec.op == OP_XOR || combined.known != KNOWN_TO_NONE ||
                 in[0]->known == KNOWN_TO_ALL || in[1]->known == KNOWN_TO_ALL;
    combined.words.where = local ? combined.words.where : l->everyone;
    mpc_value *result = value_like(l, &combined, in[0]->words.words, 0);
    if (node->spec.op == OP_XOR) {
        xor_into(l, result->words, contribution(in[0]->words, in[0]->known, result),
                 contribution(in[1]->words, in[1]->known, result));
    } else if (local) {
        and_into(l, result->words, in[0]->words, in[1]->words, (plan_span){0});
    } else {
        FOR_PIECES (part, l, result) {
            and_gate(l, elements_of(result->words, part), elements_of(in[0]->words, part),
                     elements_of(in[1]->words, part));
        }
    }
    return value_of_xor_shares(l, result, 0);
}

static mpc_value *shift_shares(lowering *l, const mpc_value *shares, int64_t places) {
    return value_of_words(l, shifted_left(l, shares->words, places), shares->known, 0);
}

/* To the left it is also a product, which needs no conversion and has its range checked. */
mpc_value *lower_shift(lowering *l, mpc_value *x, int64_t places) {
    mpc_value *shares = shift_shares(l, xor_shares_of(l, x), places);
    if (places < 0) {
        return value_of_xor_shares(l, shares, -places);
    }
    x = lower_settle(l, x);
    mpc_value *product = lower_mix(l, x, (uint64_t)1 << places, x, 0);
    product->xor_shares = x->known == KNOWN_TO_NONE ? shares : NULL;
    return product;
}

/* Each party's draw is its share, so the value is uniform to any others and to the dealer. */
mpc_value *lower_draw(lowering *l, const node_spec *spec, knowledge known) {
    plan_span draws = plan_draw(l->plan, shape_count(&spec->shape), l->everyone);
    mpc_value *words = value_of_words(l, draws, known, 0);
    int64_t dropped = spec->threshold;
    return dropped ? value_of_xor_shares(l, shift_shares(l, words, -dropped), dropped) : words;
}

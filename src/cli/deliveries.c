#include "src/cli/deliveries.h"

#include <stdlib.h>

#include "src/cli/party_command.h"
#include "src/tensor/runtime.h"

bool deliveries_open(deliveries *all, fed_model *fed, const file_arguments *outputs) {
    mpc_error *error = party_error(fed->party);
    *all = (deliveries){.fed = fed,
                        .items = calloc(outputs->count, sizeof *all->items),
                        .openings = calloc(outputs->count, sizeof *all->openings)};
    if (!all->items || !all->openings) {
        return error_no_memory(error);
    }
    while (all->count < outputs->count && !error_failed(error)) {
        const file_argument *argument = &outputs->items[all->count];
        binding bound;
        if (!bind_argument(fed, model_output, argument, &bound)) {
            return false;
        }
        all->items[all->count++] = (delivery){
            .result = fed_model_want(fed, bound.port),
            .recipient = argument->owner,
            .type = port_element(model_output(fed->model, bound.port)),
            .file = writes_for(fed->party, argument->owner) ? output_open(bound.path, error) : NULL,
        };
    }
    return !error_failed(error);
}

void deliveries_close(deliveries *all) {
    for (size_t i = 0; i < all->count; i++) {
        output_close(all->items[i].file);
    }
    free(all->items);
    free(all->openings);
}

bool deliveries_begin(const deliveries *all, const batch_plan *plan) {
    tacit_party *party = all->fed->party;
    for (size_t i = 0; i < all->count && tacit_ok(party); i++) {
        delivery *item = &all->items[i];
        const model_port *port =
            model_output(all->fed->model, all->fed->result_ports[item->result]);
        tacit_shape shape = tacit_shape_of(all->fed->results[item->result]);
        if (item->file) {
            array_write_start(&item->writer, item->file, port->name, item->type,
                              plan->split ? array_with_rows(shape, plan->rows) : shape,
                              party_error(party));
        }
    }
    return tacit_ok(party);
}

static bool append(deliveries *all, delivery *item, const tacit_opening *opening) {
    mpc_error error = {0};
    if (!item->file || error_failed(&all->misfit) ||
        array_write(&item->writer, opening->values, opening->count, &error)) {
        return true;
    }
    bool secret = error.status == TACIT_OUT_OF_RANGE;
    error_copy(secret ? &all->misfit : party_error(all->fed->party), &error);
    return secret;
}

bool deliveries_run(deliveries *all) {
    tacit_party *party = all->fed->party;
    for (size_t i = 0; i < all->count; i++) {
        tacit_tensor result = all->fed->results[all->items[i].result];
        tacit_opening *opening = &all->openings[i];
        *opening = (tacit_opening){result, all->items[i].recipient, NULL, tacit_count(result)};
        if (tacit_acts_for(party, all->items[i].recipient)) {
            opening->values = calloc(opening->count + 1, sizeof *opening->values);
            if (!opening->values) {
                error_no_memory(party_error(party));
            }
        }
    }
    bool ok = tacit_open_many(all->openings, all->count) == TACIT_OK;
    for (size_t i = 0; i < all->count; i++) {
        ok = ok && append(all, &all->items[i], &all->openings[i]);
        free(all->openings[i].values);
    }
    return ok;
}

bool deliveries_flush(const deliveries *all) {
    for (size_t i = 0; i < all->count && tacit_ok(all->fed->party); i++) {
        if (all->items[i].file) {
            output_flush(all->items[i].file, party_error(all->fed->party));
        }
    }
    return tacit_ok(all->fed->party);
}

static bool commit_together(const deliveries *all, bool streamed) {
    tacit_party *party = all->fed->party;
    for (size_t i = 0; i < all->count && tacit_ok(party); i++) {
        output_file *file = all->items[i].file;
        if (file && !error_failed(&all->misfit) && output_is_streamed(file) == streamed) {
            output_commit(file, party_error(party));
        }
    }
    return tacit_sync(party) == TACIT_OK;
}

bool deliveries_commit(const deliveries *all) {
    /* Streams go first, so that a closed pipe leaves every file as it was. */
    return tacit_sync(all->fed->party) == TACIT_OK && commit_together(all, true) &&
           commit_together(all, false);
}

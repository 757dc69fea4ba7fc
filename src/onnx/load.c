#include <stdlib.h>

#include "src/onnx/architecture.h"
#include "src/onnx/graph.h"
#include "src/tensor/runtime.h"

static void release_model(void *object) {
    tacit_model *model = object;
    arena_empty(&model->memory);
    free(model);
}

/* `file` and `recipes` are NULL except at the owner. */
static bool enter_weights(tacit_model *model, int owner, model_file *file,
                          const weight_recipe **recipes) {
    const Arch__Model *described = model->described;
    for (size_t i = 0; i < described->n_constants && tacit_ok(model->party); i++) {
        const char *name = described->constants[i]->weight_name;
        operand *value = &model->values[described->n_inputs + i];
        weight_recipe outline = {.type = value->type, .shape = value->shape};
        if (name) {
            value->tensor =
                weight_enter(model->party, name, owner, file, recipes ? recipes[i] : &outline);
        }
    }
    return tacit_ok(model->party);
}

/* Records what depends on weights alone, and keeps for good what a forward pass reads. */
static bool record_constants(tacit_model *model) {
    model->memory.allowance = RECORDING_ALLOWANCE;
    if (!model_record_steps(model, true, model->values, &model->memory)) {
        return false;
    }
    for (size_t i = 0; i < model->value_count; i++) {
        if (model->kept[i] && !model->values[i].numbers) {
            tensor_keep_for_good(model->values[i].tensor);
        }
    }
    return tacit_ok(model->party);
}

static void instantiate(tacit_model *model, int owner, model_file *file,
                        const weight_recipe **recipes) {
    tacit_scope scope = tacit_scope_begin(model->party);
    model->loaded = enter_weights(model, owner, file, recipes) && record_constants(model);
    tacit_scope_end(scope);
}

/* The weights enter before the announcement, so that a bad one stops every party's load. */
static void load_as_owner(tacit_model *model, const char *path, int owner) {
    model_file file;
    model_graph graph;
    model_description description = {0};
    if (file_open(&file, path, party_error(model->party))) {
        model->memory.allowance = arena_allowance_for(file.total_bytes);
        model->has_summary = graph_read(&graph, &file) && graph_settle(&graph) &&
                             graph_describe(&graph, &model->memory, &description);
        model->summary = description.summary;
    }
    if (model->has_summary && architecture_read(model, description.bytes, description.size)) {
        instantiate(model, owner, &file, description.recipes);
    }
    model->loaded &=
        party_announce(model->party, owner, "the model", &description.bytes, &description.size);
    file_close(&file);
}

void model_adopt_announcement(tacit_model *model, int owner, const void *bytes, size_t size) {
    if (architecture_read(model, bytes, size)) {
        instantiate(model, owner, NULL, NULL);
    }
}

static void load_as_guest(tacit_model *model, int owner) {
    void *bytes = NULL;
    size_t size = 0;
    if (party_announce(model->party, owner, "the model", &bytes, &size)) {
        model_adopt_announcement(model, owner, bytes, size);
    }
    free(bytes);
}

tacit_model *model_new(tacit_party *party) {
    tacit_model *model = calloc(1, sizeof *model);
    if (!model) {
        error_no_memory(party_error(party));
        return NULL;
    }
    *model = (tacit_model){.party = party, .memory.error = party_error(party)};
    return party_adopt(party, model, release_model) ? model : NULL;
}

tacit_model *tacit_model_load(tacit_party *party, const char *path, int owner) {
    static tacit_model unusable;
    tacit_model *model = tacit_ok(party) ? model_new(party) : NULL;
    if (!model) {
        return &unusable;
    }
    if (owner < TACIT_ALL || owner >= tacit_parties(party)) {
        error_set(party_error(party), TACIT_INVALID,
                  "the model's owner is party %d, but the parties are 0 to %d", owner,
                  tacit_parties(party) - 1);
    } else if (owner == TACIT_ALL || tacit_acts_for(party, owner)) {
        load_as_owner(model, path, owner);
    } else {
        load_as_guest(model, owner);
    }
    return model;
}

size_t tacit_model_input_count(const tacit_model *model) {
    return model && model->loaded ? model->described->n_inputs : 0;
}

size_t tacit_model_output_count(const tacit_model *model) {
    return model && model->loaded ? model->described->n_outputs : 0;
}

const model_port *model_input(const tacit_model *model, size_t index) {
    return index < tacit_model_input_count(model) ? &model->inputs[index] : NULL;
}

const model_port *model_output(const tacit_model *model, size_t index) {
    return index < tacit_model_output_count(model) ? &model->outputs[index] : NULL;
}

const char *tacit_model_input_name(const tacit_model *model, size_t index) {
    const model_port *port = model_input(model, index);
    return port ? port->name : NULL;
}

const char *tacit_model_output_name(const tacit_model *model, size_t index) {
    const model_port *port = model_output(model, index);
    return port ? port->name : NULL;
}

const model_summary *model_summarize(const tacit_model *model) {
    return model && model->loaded && model->has_summary ? &model->summary : NULL;
}

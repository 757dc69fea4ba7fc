/* Party 0 has a language model and party 1 has a prompt. Party 1 learns the tokens that the model
 * chooses, one at a time, and nobody learns anything else: the cache of keys and values stays
 * shared. gpt2/README.md makes the files.
 *
 *     tacit launch -- build/examples/generate gpt2.onnx prompt.npy 10 answer.npy
 */
#include <stdio.h>
#include <stdlib.h>

#include <tacit/tacit.h>

enum { MODEL_OWNER = 0, CLIENT = 1, MOST_TOKENS = 256 };
/* GPT-2's cache: keys and values for each layer, of [1, heads, length, width] each. */
enum { HEADS = 12, WIDTH = 64, MOST_PORTS = 1 + 2 * 12 };

/* Takes the new tokens and the cache, and gives the next token and the longer cache. */
static void choose_token(tacit_model *model, tacit_tensor *ports) {
    size_t count = tacit_model_input_count(model);
    tacit_tensor outputs[MOST_PORTS] = {0};
    tacit_forward_many(model, ports, count, outputs, count);
    ports[0] = tacit_reveal(tacit_argmax(outputs[0], 1, true), CLIENT);
    for (size_t i = 1; i < count; i++) {
        ports[i] = outputs[i];
    }
}

int main(int argc, char **argv) {
    long wanted = argc == 5 ? strtol(argv[3], NULL, 10) : 0;
    if (wanted < 1 || wanted > MOST_TOKENS) {
        fprintf(stderr,
                "usage: tacit launch -- generate MODEL.onnx PROMPT.npy TOKENS ANSWER.npy\n");
        return 2;
    }
    tacit_party *party;
    tacit_status status = tacit_join(&party, NULL);
    tacit_model *model = tacit_model_load(party, argv[1], MODEL_OWNER);
    size_t count = tacit_model_input_count(model);
    if (count > MOST_PORTS) {
        fprintf(stderr, "the model has more than %d inputs\n", MOST_PORTS);
        tacit_leave(party);
        return 1;
    }
    tacit_tensor ports[MOST_PORTS] = {tacit_load(party, argv[2], CLIENT)};
    for (size_t i = 1; i < count; i++) {
        ports[i] = tacit_input(party, "cache", TACIT_ALL, TACIT_SHAPE(1, HEADS, 0, WIDTH), NULL);
    }

    tacit_tensor answer[MOST_TOKENS];
    for (long i = 0; i < wanted && status == TACIT_OK; i++) {
        choose_token(model, ports);
        answer[i] = ports[0];
        status = tacit_eval(ports, count);
    }
    if (status == TACIT_OK) {
        status = tacit_save(tacit_concat(answer, (size_t)wanted, 1), CLIENT, argv[4]);
    }
    if (status != TACIT_OK) {
        fprintf(stderr, "%s\n", tacit_error(party));
    }
    tacit_leave(party);
    return status != TACIT_OK;
}

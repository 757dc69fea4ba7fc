/* Party 0 has a model and party 1 has images. Party 1 learns each image's class, but not the
 * logits.
 *
 *     tacit launch -- build/examples/classify model.onnx images.npy classes.npy
 */
#include <stdio.h>

#include <tacit/tacit.h>

enum { MODEL_OWNER = 0, CLIENT = 1 };

int main(int argc, char **argv) {
    if (argc != 4) {
        fprintf(stderr, "usage: tacit launch -- classify MODEL.onnx IMAGES.npy CLASSES.npy\n");
        return 2;
    }
    tacit_party *party;
    tacit_status status = tacit_join(&party, NULL);
    if (status == TACIT_OK) {
        tacit_model *model = tacit_model_load(party, argv[1], MODEL_OWNER);
        tacit_tensor images = tacit_load(party, argv[2], CLIENT);
        tacit_tensor classes = tacit_argmax(tacit_forward(model, images), 1, false);
        status = tacit_save(classes, CLIENT, argv[3]);
    }
    if (status != TACIT_OK) {
        fprintf(stderr, "%s\n", tacit_error(party));
    }
    tacit_leave(party);
    return status != TACIT_OK;
}

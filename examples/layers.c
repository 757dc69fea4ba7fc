/* A network written in C. Party 0's filters look for edges in party 1's images, one after another.
 * The weights are masked once, however many images follow.
 *
 *     tacit launch -- build/examples/layers
 */
#include <stdio.h>

#include <tacit/tacit.h>

enum { MODEL_OWNER = 0, CLIENT = 1, SIDE = 8 };

static tacit_tensor find_edges(tacit_tensor image, tacit_tensor filters) {
    tacit_tensor edges = tacit_relu(tacit_conv(image, filters, TACIT_NONE, NULL));
    tacit_tensor strongest = tacit_max_pool(edges, TACIT_POOL(.kernel = {2, 2}));
    return tacit_argmax(tacit_sum(strongest, TACIT_AXES(2, 3), false), 1, false);
}

static void draw_stripes(double pixels[SIDE * SIDE], bool upright) {
    for (int i = 0; i < SIDE * SIDE; i++) {
        pixels[i] = (upright ? i : i / SIDE) % 2;
    }
}

int main(void) {
    tacit_party *party;
    tacit_status status = tacit_join(&party, NULL);
    const float weights[] = {-1, -1, 1, 1, -1, 1, -1, 1};
    tacit_tensor filters =
        tacit_weight(party, "filters", MODEL_OWNER, TACIT_SHAPE(2, 1, 2, 2), weights);

    for (int i = 0; i < 4 && status == TACIT_OK; i++) {
        tacit_scope scope = tacit_scope_begin(party);
        double pixels[SIDE * SIDE];
        draw_stripes(pixels, i % 2);
        tacit_tensor image =
            tacit_input(party, "image", CLIENT, TACIT_SHAPE(1, 1, SIDE, SIDE), pixels);
        double upright = 0;
        status = tacit_open(find_edges(image, filters), CLIENT, &upright, 1);
        if (status == TACIT_OK && tacit_acts_for(party, CLIENT)) {
            printf("image %d has %s stripes\n", i, upright ? "upright" : "level");
        }
        tacit_scope_end(scope);
    }
    if (status != TACIT_OK) {
        fprintf(stderr, "%s\n", tacit_error(party));
    }
    tacit_leave(party);
    return status != TACIT_OK;
}

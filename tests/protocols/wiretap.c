#include "tests/protocols/wiretap.h"

#include "mpc/link/links.h"

static _Thread_local transcript *tapped;
static transcript *_Atomic next_dealer;

void wiretap(transcript *into) {
    tapped = into;
}

void wiretap_dealer(transcript *into) {
    next_dealer = into;
}

void transcript_free(transcript *messages) {
    for (int32_t i = 0; i < messages->count; i++) {
        free(messages->items[i].words);
    }
    free(messages->items);
    *messages = (transcript){0};
}

__typeof__(links_receive) __real_links_receive, __wrap_links_receive;
__typeof__(links_wait_readable) __real_links_wait_readable, __wrap_links_wait_readable;

bool __wrap_links_receive(mpc_links *links, int peer, void *bytes, size_t size, mpc_error *error) {
    bool ok = __real_links_receive(links, peer, bytes, size, error);
    if (ok && tapped) {
        tapped_message message = {peer, size, calloc(size / 8 + 1, 8)};
        if (!message.words || !ARRAY_PUSH(*tapped, message)) {
            abort();
        }
        memcpy(message.words, bytes, size);
    }
    return ok;
}

/* Only the dealer calls this. */
bool __wrap_links_wait_readable(mpc_links *links, int peer, bool *left, mpc_error *error) {
    if (!tapped) {
        tapped = next_dealer;
        next_dealer = NULL;
    }
    return __real_links_wait_readable(links, peer, left, error);
}

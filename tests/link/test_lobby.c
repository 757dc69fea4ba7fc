/* A standing dealer's port: many runs, and strangers. */
#include <netinet/in.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "mpc/link/address.h"
#include "mpc/link/lobby.h"
#include "mpc/link/wire.h"
#include "tests/link/relay.h"

TestSuite(lobby, .timeout = 60);

static void init_cluster(link_cast *cast, actor_script *script) {
    cast_init(cast, 2, 0, script);
    for (int rank = 0; rank < 3; rank++) {
        cast->actors[rank].seat.in_cluster = true;
    }
}

/* The same keys and dealer, with the parties at other ports. */
static void init_twin(link_cast *twin, const link_cast *cast, actor_script *script) {
    init_cluster(twin, script);
    for (int rank = 0; rank < 2; rank++) {
        mpc_seat *seat = &twin->actors[rank].seat;
        const mpc_seat *model = &cast->actors[rank].seat;
        memcpy(seat->secret_key, model->secret_key, SEAT_KEY_BYTES);
        for (int member = 0; member < 2; member++) {
            memcpy(seat->members[member].public_key, model->members[member].public_key,
                   SEAT_KEY_BYTES);
        }
        seat->members[2] = model->members[2];
    }
}

typedef struct {
    link_lobby *lobby;
    pthread_t thread;
    mpc_links *_Atomic runs[2];
    atomic_bool done;
} reception;

static void *receive_runs(void *context) {
    reception *desk = context;
    for (int count = 0; !desk->done;) {
        mpc_links *links = lobby_tend(desk->lobby, &(mpc_error){0});
        if (links) {
            desk->runs[count++] = links;
        }
    }
    return NULL;
}

static void tell_dealer_the_cast(link_actor *actor) {
    links_post(actor->links, 2, actor->context, 1, &actor->error);
    receive_pattern(actor, 2, MIB, MIB);
}

Test(lobby, runs_with_the_same_keys_are_kept_apart) {
    link_cast casts[2];
    init_cluster(&casts[0], tell_dealer_the_cast);
    init_twin(&casts[1], &casts[0], tell_dealer_the_cast);
    mpc_seat *seat = &casts[0].actors[2].seat;
    close(seat->listen_fd);
    reception desk = {.lobby = lobby_open(seat, &(mpc_error){0})};
    cr_assert(desk.lobby);
    cr_assert_eq(pthread_create(&desk.thread, NULL, receive_runs, &desk), 0);
    for (int i = 0; i < 4; i++) {
        link_actor *actor = &casts[i % 2].actors[i == 1 || i == 2];
        actor->context = i % 2 ? "b" : "a";
        actor_start(actor);
    }
    while (!desk.runs[1]) {
        pause_for(0.005);
    }
    for (int i = 0; i < 2; i++) {
        char heard[2];
        uint8_t *patterns[2];
        mpc_error error = {0};
        for (int rank = 0; rank < 2; rank++) {
            patterns[rank] = pattern_new(2, rank, MIB);
            cr_assert(links_receive(desk.runs[i], rank, &heard[rank], 1, &error));
            cr_assert(links_post(desk.runs[i], rank, patterns[rank], MIB, &error));
        }
        cr_expect_eq(heard[0], heard[1]);
        links_close(desk.runs[i], NULL);
        free(patterns[0]);
        free(patterns[1]);
    }
    for (int i = 0; i < 2; i++) {
        cast_wait(&casts[i]);
        expect_all_succeeded(&casts[i]);
    }
    desk.done = true;
    pthread_join(desk.thread, NULL);
    lobby_close(desk.lobby);
}

/* A connection that has got through ZMTP's opening. */
static int connect_as_zeromq(int port) {
    static const uint8_t greeting[64] = {0xff, [9] = 0x7f, 3, 0, 'N', 'U', 'L', 'L'};
    static const char ready[] = "\4\34\5READY\13Socket-Type\0\0\0\6DEALER";
    int fd = connect_to_port(port);
    cr_assert_eq(send(fd, greeting, sizeof greeting, 0), sizeof greeting);
    cr_assert_gt(recv(fd, (uint8_t[64]){0}, 64, MSG_WAITALL), 0);
    cr_assert_eq(send(fd, ready, sizeof ready - 1, 0), sizeof ready - 1);
    return fd;
}

static void expect_cut_off(int fd) {
    double start = seconds_now();
    while (recv(fd, (uint8_t[64]){0}, 64, 0) > 0) {
    }
    cr_expect_lt(seconds_now() - start, 8, "only its time ran out");
}

/* Parts of a message that never ends. Returns how much was taken. */
static size_t send_endless_message(int port) {
    static const uint8_t part[9 + 65536] = {3, [6] = 1};
    int fd = connect_as_zeromq(port);
    size_t sent = 0;
    while (sent < 64 * MIB && send(fd, part, sizeof part, MSG_NOSIGNAL) == sizeof part) {
        sent += sizeof part;
    }
    close(fd);
    return sent;
}

static void greet_at_length(link_actor *actor) {
    exchange_with_all(actor, MIB);
}

Test(lobby, strangers_get_neither_memory_nor_the_last_place) {
    link_cast cast;
    init_cluster(&cast, greet_at_length);
    int port = address_port(cast.actors[1].seat.listen_fd);
    cast_start(&cast, 0);
    /* The system's socket buffers take some before the connection ends. */
    cr_expect_lt(send_endless_message(port), 16 * MIB);

    static const uint8_t empty_frames[2 * GATE_STRANGER_FRAMES];
    int chatty = connect_as_zeromq(port);
    cr_assert_eq(send(chatty, empty_frames, sizeof empty_frames, 0), sizeof empty_frames);
    expect_cut_off(chatty);
    close(chatty);

    /* Each waits to be greeted, so that it holds a place and was not just turned away. */
    int silent[GATE_STRANGERS + 1];
    for (int i = 0; i <= GATE_STRANGERS;) {
        silent[i] = connect_to_port(port);
        if (recv(silent[i], &(char){0}, 1, 0) == 1) {
            i++;
        } else {
            close(silent[i]);
            pause_for(0.01);
        }
    }
    expect_cut_off(silent[0]);
    actor_start(&cast.actors[0]);
    cast_wait(&cast);
    expect_all_succeeded(&cast);
    for (int i = 0; i <= GATE_STRANGERS; i++) {
        close(silent[i]);
    }
}

static void tell_dealer(link_actor *actor) {
    links_post(actor->links, 2, actor->context, 1, &actor->error);
}

static void hear_both(link_actor *actor) {
    for (int rank = 0; rank < 2; rank++) {
        links_receive(actor->links, rank, (char *)actor->context + rank, 1, &actor->error);
    }
}

Test(lobby, a_dealer_for_one_run_does_not_mix_two) {
    link_cast casts[2];
    init_cluster(&casts[0], tell_dealer);
    init_twin(&casts[1], &casts[0], tell_dealer);
    char heard[2] = {0};
    link_actor *dealer = &casts[0].actors[2];
    dealer->script = hear_both;
    dealer->context = heard;
    dealer->seat.timeout_seconds = 0.7;
    actor_start(dealer);
    /* Only one party of each run can reach it. */
    for (int i = 0; i < 4; i++) {
        link_actor *actor = &casts[i / 2].actors[i % 2];
        actor->context = i / 2 ? "b" : "a";
        actor->seat.timeout_seconds = 0.7;
        if (i == 1 || i == 2) {
            actor->seat.members[2] = casts[1].actors[2].seat.members[2];
        }
        actor_start(actor);
    }
    cast_wait(&casts[0]);
    cast_wait(&casts[1]);
    expect_error(&dealer->error, TACIT_LINK_FAILED, "did not join");
    cr_expect(!heard[0] && !heard[1]);
}

Test(lobby, a_missing_party_is_named_and_the_dealer_is_not_blamed) {
    link_cast cast;
    init_cluster(&cast, NULL);
    cast.actors[1].seat.timeout_seconds = 0.1;
    actor_start(&cast.actors[1]);
    cast_wait(&cast);
    expect_error(&cast.actors[1].error, TACIT_LINK_FAILED, "party 0 did not join");
}

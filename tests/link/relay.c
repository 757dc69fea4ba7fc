#include "tests/link/relay.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "mpc/link/address.h"

#define ZMTP_GREETING_BYTES 64
#define ZMTP_LONG_FRAME 2
#define ZMTP_HEADER_BYTES 9
/* What the design allows a frame. A larger one ends the connection, and so fails the test. */
#define LARGEST_FRAME ((size_t)256 << 10)

typedef struct {
    int from, to;
    relay_options options;
    size_t bytes;
    pthread_t thread;
} relay_direction;

int connect_to_port(int port) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) != 0) {
        close(fd);
        return -1;
    }
    return fd;
}

static bool take(relay_direction *way, uint8_t *bytes, size_t size) {
    way->bytes += size;
    return size == 0 || recv(way->from, bytes, size, MSG_WAITALL) == (ssize_t)size;
}

static bool give(const relay_direction *way, const uint8_t *bytes, size_t size) {
    return send(way->to, bytes, size, MSG_NOSIGNAL) == (ssize_t)size;
}

static bool pass_frame(relay_direction *way, uint8_t *buffer) {
    if (!take(way, buffer, 1)) {
        return false;
    }
    size_t header = buffer[0] & ZMTP_LONG_FRAME ? ZMTP_HEADER_BYTES : 2;
    if (!take(way, buffer + 1, header - 1)) {
        return false;
    }
    size_t size = 0;
    for (size_t i = 1; i < header; i++) {
        size = size << 8 | buffer[i];
    }
    if (size > LARGEST_FRAME || !take(way, buffer + header, size)) {
        return false;
    }
    const relay_options *options = &way->options;
    if (options->bytes_per_second > 0) {
        pause_for((double)size / options->bytes_per_second);
    }
    int copies = options->hook ? options->hook(options->context, buffer + header, size) : 1;
    while (copies > 0 && give(way, buffer, header + size)) {
        copies--;
    }
    return copies == 0;
}

static void *pass_on(void *context) {
    relay_direction *way = context;
    int on = 1;
    setsockopt(way->to, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    uint8_t *buffer = malloc(ZMTP_HEADER_BYTES + LARGEST_FRAME);
    bool open = buffer != NULL;
    /* Each end waits for parts of the other's greeting before it finishes its own. */
    for (int i = 0; open && i < ZMTP_GREETING_BYTES; i++) {
        open = take(way, buffer, 1) && give(way, buffer, 1);
    }
    while (open) {
        open = pass_frame(way, buffer);
    }
    shutdown(way->to, SHUT_WR);
    free(buffer);
    return NULL;
}

size_t run_through_relay(link_cast *cast, relay_options options) {
    mpc_error error = {0};
    int listener = address_listen("127.0.0.1:0", &error);
    cr_assert_geq(listener, 0, "%s", error.message);
    int inner = connect_to_port(address_port(cast->actors[1].seat.listen_fd));
    cast_set_address(cast, 1, "127.0.0.1", address_port(listener));
    cast_start(cast, -1);
    int outer = accept(listener, NULL, NULL);
    cr_assert(inner >= 0 && outer >= 0);

    relay_direction ways[2] = {
        {.from = outer, .to = inner, .options = options},
        {.from = inner, .to = outer, .options = {.bytes_per_second = options.bytes_per_second}},
    };
    for (int i = 0; i < 2; i++) {
        cr_assert_eq(pthread_create(&ways[i].thread, NULL, pass_on, &ways[i]), 0);
    }
    cast_wait(cast);
    for (int i = 0; i < 2; i++) {
        pthread_join(ways[i].thread, NULL);
    }
    close(inner);
    close(outer);
    close(listener);
    return ways[0].bytes;
}

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mpc/link/identity.h"
#include "src/cli/commands.h"
#include "src/cli/terminal.h"

int command_keygen(const settings *given) {
    const char *path = given->cluster.key ? given->cluster.key : IDENTITY_DEFAULT_PATH;
    bool show = given->cluster.show_key;
    if (strstr(path, "{rank}")) {
        usage_error(given, "keygen makes one key; write the rank in place of {rank}");
        return EXIT_USAGE;
    }
    mpc_identity identity;
    mpc_error error = {0};
    if (!(show ? identity_read : identity_create)(path, &identity, &error)) {
        say("%s", error.message);
        return EXIT_FAILURE;
    }
    if (!show) {
        say("the secret key is in %s, and stays on this host; this line goes in the cluster file:",
            path);
    }
    printf("public_key = %s\n", public_key_to_text(identity.public_key).text);
    identity_erase(&identity);
    return EXIT_SUCCESS;
}

/* A block of a backend's memory that is reused and only grows. */
#ifndef MPC_WORKSPACE_H
#define MPC_WORKSPACE_H

#include "mpc/backend.h"

typedef struct {
    uint64_t *words;
    int64_t capacity;
    bool staging; /* host memory for transfers */
} workspace;

static inline void workspace_free(workspace *space, mpc_backend *backend) {
    if (space->words) {
        (space->staging ? backend->release_staging : backend->release)(backend, space->words);
    }
    space->words = NULL;
    space->capacity = 0;
}

/* The contents are lost if it grows. On failure the backend has the error. */
static inline bool workspace_reserve(workspace *space, mpc_backend *backend, int64_t words) {
    if (!space->words || words > space->capacity) {
        workspace_free(space, backend);
        space->words =
            (space->staging ? backend->allocate_staging : backend->allocate)(backend, words);
        space->capacity = space->words ? words : 0;
    }
    return space->words != NULL;
}

#endif

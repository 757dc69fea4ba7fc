#include "mpc/link/pool.h"

#include <stdlib.h>

void pool_init(buffer_pool *pool, size_t buffer_size) {
    *pool = (buffer_pool){.buffer_size = buffer_size, .lock = PTHREAD_MUTEX_INITIALIZER};
}

void *pool_take(buffer_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    void **buffer = pool->idle;
    if (buffer) {
        pool->idle = *buffer;
    }
    pthread_mutex_unlock(&pool->lock);
    return buffer ? buffer : malloc(pool->buffer_size);
}

void pool_give(void *buffer, void *pool) {
    buffer_pool *home = pool;
    pthread_mutex_lock(&home->lock);
    *(void **)buffer = home->idle;
    home->idle = buffer;
    pthread_mutex_unlock(&home->lock);
}

void pool_free(buffer_pool *pool) {
    while (pool->idle) {
        free(pool_take(pool));
    }
    pthread_mutex_destroy(&pool->lock);
}

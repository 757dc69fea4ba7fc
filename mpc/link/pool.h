/* Equal buffers that one thread takes and another gives back. The latest to return is the next to
 * leave, so that few pages are ever touched and those are warm. */
#ifndef MPC_LINK_POOL_H
#define MPC_LINK_POOL_H

#include <pthread.h>
#include <stddef.h>

typedef struct {
    size_t buffer_size;
    pthread_mutex_t lock;
    void *idle; /* each idle buffer starts with a pointer to the next */
} buffer_pool;

void pool_init(buffer_pool *pool, size_t buffer_size);
/* NULL without memory. */
void *pool_take(buffer_pool *pool);
/* Has the signature of ZeroMQ's release callback. */
void pool_give(void *buffer, void *pool);
/* Every buffer must be back. */
void pool_free(buffer_pool *pool);

#endif

/* A growing first-in, first-out queue of equal items, which may move in memory. */
#ifndef MPC_LINK_QUEUE_H
#define MPC_LINK_QUEUE_H

#include <stddef.h>

/* Starts as {.item_size = N}. */
typedef struct {
    size_t item_size;
    size_t first, count, capacity;
    char *items;
} link_queue;

/* Room for one more item at the back, or NULL without memory. */
void *queue_push(link_queue *queue);
/* NULL if the queue is empty. */
void *queue_front(const link_queue *queue);
void queue_pop(link_queue *queue);
/* Leaves an empty queue. */
void queue_free(link_queue *queue);

#endif

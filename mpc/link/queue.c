#include "mpc/link/queue.h"

#include <stdlib.h>
#include <string.h>

static void *item_at(const link_queue *queue, size_t index) {
    return queue->items + (queue->first + index) % queue->capacity * queue->item_size;
}

void *queue_push(link_queue *queue) {
    if (queue->count == queue->capacity) {
        size_t capacity = queue->capacity ? 2 * queue->capacity : 16;
        char *items = reallocarray(queue->items, capacity, queue->item_size);
        if (!items) {
            return NULL;
        }
        /* The items that had wrapped around now follow the others. */
        memcpy(items + queue->capacity * queue->item_size, items, queue->first * queue->item_size);
        queue->items = items;
        queue->capacity = capacity;
    }
    return item_at(queue, queue->count++);
}

void *queue_front(const link_queue *queue) {
    return queue->count ? item_at(queue, 0) : NULL;
}

void queue_pop(link_queue *queue) {
    queue->first = (queue->first + 1) % queue->capacity;
    queue->count--;
}

void queue_free(link_queue *queue) {
    free(queue->items);
    *queue = (link_queue){.item_size = queue->item_size};
}

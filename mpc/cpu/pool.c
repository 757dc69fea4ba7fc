#include "mpc/cpu/pool.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

/* Several times what it costs to wake a thread. */
#define MIN_TASK_CYCLES 200000
/* More tasks than threads, since a thread may start late or share its core. */
#define TASKS_PER_THREAD 2

typedef struct {
    thread_pool *pool;
    pthread_t thread;
    int index;
} pool_worker;

struct thread_pool {
    pthread_mutex_t lock;
    pthread_cond_t posted, finished;
    pool_task *run;
    const void *job;
    int64_t tasks, claimed, done;
    bool stopping;
    int threads;
    pool_worker workers[]; /* the first stands for the caller */
};

/* Called with the lock held. */
static void run_unclaimed_tasks(thread_pool *pool, int worker) {
    while (pool->claimed < pool->tasks) {
        int64_t task = pool->claimed++;
        pthread_mutex_unlock(&pool->lock);
        pool->run(pool->job, task, worker);
        pthread_mutex_lock(&pool->lock);
        if (++pool->done == pool->tasks) {
            pthread_cond_signal(&pool->finished);
        }
    }
}

static void *serve(void *argument) {
    const pool_worker *worker = argument;
    thread_pool *pool = worker->pool;
    pthread_mutex_lock(&pool->lock);
    while (!pool->stopping) {
        if (pool->claimed < pool->tasks) {
            run_unclaimed_tasks(pool, worker->index);
        } else {
            pthread_cond_wait(&pool->posted, &pool->lock);
        }
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

/* Returns an errno value. Workers inherit a full mask, so signals go to the program's threads. */
static int start_workers(thread_pool *pool, int threads) {
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int failure = 0;
    while (pool->threads < threads && !failure) {
        pool_worker *worker = &pool->workers[pool->threads];
        *worker = (pool_worker){.pool = pool, .index = pool->threads};
        failure = pthread_create(&worker->thread, NULL, serve, worker);
        pool->threads += !failure;
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return failure;
}

thread_pool *pool_create(int threads, mpc_error *error) {
    thread_pool *pool = malloc(sizeof *pool + (size_t)threads * sizeof(pool_worker));
    if (!pool) {
        error_no_memory(error);
        return NULL;
    }
    *pool = (thread_pool){.lock = PTHREAD_MUTEX_INITIALIZER,
                          .posted = PTHREAD_COND_INITIALIZER,
                          .finished = PTHREAD_COND_INITIALIZER,
                          .threads = 1};
    int failure = start_workers(pool, threads);
    if (failure) {
        error_set(error, TACIT_NO_MEMORY, "cannot start %d threads (%s); ask for fewer", threads,
                  strerror(failure));
        pool_destroy(pool);
        return NULL;
    }
    return pool;
}

void pool_destroy(thread_pool *pool) {
    if (!pool) {
        return;
    }
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->posted);
    pthread_mutex_unlock(&pool->lock);
    for (int i = 1; i < pool->threads; i++) {
        pthread_join(pool->workers[i].thread, NULL);
    }
    pthread_cond_destroy(&pool->finished);
    pthread_cond_destroy(&pool->posted);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

int pool_threads(const thread_pool *pool) {
    return pool->threads;
}

int64_t pool_task_count(const thread_pool *pool, double cycles) {
    int64_t most = pool->threads == 1 ? 1 : (int64_t)pool->threads * TASKS_PER_THREAD;
    double worthwhile = cycles / MIN_TASK_CYCLES;
    return worthwhile >= (double)most ? most : max_i64(1, (int64_t)worthwhile);
}

void pool_run(thread_pool *pool, pool_task *run, const void *job, int64_t tasks) {
    if (tasks == 1) {
        run(job, 0, 0);
        return;
    }
    pthread_mutex_lock(&pool->lock);
    pool->run = run;
    pool->job = job;
    pool->tasks = tasks;
    pool->claimed = 0;
    pool->done = 0;
    for (int64_t woken = 1; woken < min_i64(tasks, pool->threads); woken++) {
        pthread_cond_signal(&pool->posted);
    }
    run_unclaimed_tasks(pool, 0);
    while (pool->done < tasks) {
        pthread_cond_wait(&pool->finished, &pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
}

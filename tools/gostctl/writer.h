/* writer.h - a thread that hands buffers to a sink in order, so that writing overlaps reading. One thread feeds it. */
#pragma once

#include "daemon/base/error.h"

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { WRITER_QUEUE = 4 };

struct sink {
    int (*write)(void *context, const void *data, size_t size, struct error *error);
    void *context;
};

struct writer {
    struct sink sink;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct {
        const void *data;
        size_t size;
    } queue[WRITER_QUEUE];
    uint64_t pushed, written;
    bool stopping;
    int result; /* The sink's first failure; later buffers are dropped. */
    struct error error;
};

int writer_start(struct writer *writer, struct sink sink, struct error *error);

/* The queue must have room. The buffer is the writer's until writer_wait() has counted it. */
void writer_push(struct writer *writer, const void *data, size_t size);

/* Waits until at most `backlog` buffers are unwritten. Returns 0, or the sink's failure. */
int writer_wait(struct writer *writer, unsigned backlog, struct error *error);

/* Writes what is queued, and ends the thread. */
void writer_stop(struct writer *writer);

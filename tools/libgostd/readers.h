/* readers.h - reads a regular file with several threads, since one copies out of the page cache far more slowly than
 * the engines work.
 *
 * It takes on a thread for each share of the rate at which data has been flowing. So a slow disk or a slow consumer
 * gets none, and costs no waiting. The threads take no signals. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { READERS_HELPERS_MAX = 15, READERS_SLICES_MAX = 64 };

/* All zeroes has no threads. It must not move once it has read. */
struct readers {
    uint64_t recent_bytes, recent_ns, last_read_ns;
    _Atomic uint64_t recent_busy_ns; /* That all threads together have spent reading. */
    unsigned most, hired;            /* Helpers; `most` is found when the first is wanted. */
    pid_t process;
    pthread_t helpers[READERS_HELPERS_MAX];

    pthread_mutex_t lock;
    pthread_cond_t has_work, has_finished;
    atomic_uint sleepers, unclaimed, unfinished; /* The last two count slices. */
    bool stopping;

    /* The read in progress. */
    int fd;
    uint8_t *data;
    off_t start;
    size_t size, slice_size;
    unsigned slice_count;
    ssize_t results[READERS_SLICES_MAX];
};

/* As read(). Bytes of `data` past the result may have been written too. */
ssize_t readers_read(struct readers *readers, int fd, void *data, size_t size);

/* A forked child may do this, and nothing else. */
void readers_dismiss(struct readers *readers);

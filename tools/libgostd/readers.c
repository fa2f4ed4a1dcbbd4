#include "tools/libgostd/readers.h"

#include "daemon/base/clock.h"
#include "daemon/base/cores.h"
#include "daemon/base/limits.h"
#include "daemon/base/macros.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <unistd.h>

enum {
    SLICE_BYTES = 64 * KIB,
    SHARED_READ_BYTES_MIN = 512 * KIB,
    SHARE_BYTES_PER_US = 750, /* Half of what a slow host's thread reads, so that readers that are the limit grow. */
    SPIN_NS = 100000, /* Spans the gap between two reads of a fast flow. Sleeping there costs a third of its rate. */
};

/* Returns false if no slice is left. */
static bool read_a_slice(struct readers *readers)
{
    unsigned left = readers->unclaimed;

    do {
        if (left == 0)
            return false;
    } while (!atomic_compare_exchange_weak(&readers->unclaimed, &left, left - 1));

    unsigned index = readers->slice_count - left;
    size_t at = index * readers->slice_size;
    uint64_t start_ns = now_ns();
    ssize_t count = TEMP_FAILURE_RETRY(pread(readers->fd, readers->data + at,
                                             MIN(readers->slice_size, readers->size - at), readers->start + (off_t)at));

    readers->results[index] = count < 0 ? -errno : count;
    readers->recent_busy_ns += now_ns() - start_ns;
    if (--readers->unfinished == 0) {
        pthread_mutex_lock(&readers->lock);
        pthread_cond_signal(&readers->has_finished);
        pthread_mutex_unlock(&readers->lock);
    }
    return true;
}

/* Returns whether the count has, in that short time, come to be or ceased to be zero. */
static bool spin_until(const atomic_uint *count, bool zero)
{
    for (uint64_t start = now_ns(); (*count == 0) != zero; sched_yield())
        if (now_ns() - start > SPIN_NS)
            return false;
    return true;
}

static void *help(void *context)
{
    struct readers *readers = context;

    for (bool stopping = false; !stopping;) {
        while (read_a_slice(readers) || spin_until(&readers->unclaimed, false))
            continue;
        pthread_mutex_lock(&readers->lock);
        readers->sleepers++; /* Either we see the next read here, or its caller sees us. */
        if (readers->unclaimed == 0 && !readers->stopping)
            pthread_cond_wait(&readers->has_work, &readers->lock);
        readers->sleepers--;
        stopping = readers->stopping;
        pthread_mutex_unlock(&readers->lock);
    }
    return NULL;
}

static void prepare_to_hire(struct readers *readers)
{
    unsigned count = core_count();

    readers->most = readers->most ? readers->most : MIN(count - count / 4 - 1, (unsigned)READERS_HELPERS_MAX);
    readers->process = getpid();
    readers->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    readers->has_work = readers->has_finished = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
}

static void hire(struct readers *readers, unsigned wanted)
{
    sigset_t all, saved;

    while (readers->hired < MIN(wanted, readers->most)) {
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &saved);
        if (pthread_create(&readers->helpers[readers->hired], NULL, help, readers) == 0)
            readers->hired++;
        else
            readers->most = readers->hired;
        pthread_sigmask(SIG_SETMASK, &saved, NULL);
    }
}

static ssize_t read_in_slices(struct readers *readers, unsigned helpers)
{
    size_t done = 0;

    readers->slice_size = ROUND_UP((readers->size - 1) / READERS_SLICES_MAX + 1, SLICE_BYTES);
    readers->unfinished = readers->slice_count = (unsigned)((readers->size - 1) / readers->slice_size + 1);
    readers->unclaimed = readers->slice_count;
    for (unsigned awake = readers->hired - readers->sleepers; awake < helpers; awake++) {
        pthread_mutex_lock(&readers->lock);
        pthread_cond_signal(&readers->has_work);
        pthread_mutex_unlock(&readers->lock);
    }
    while (read_a_slice(readers))
        continue;
    if (!spin_until(&readers->unfinished, true)) {
        pthread_mutex_lock(&readers->lock);
        while (readers->unfinished > 0)
            pthread_cond_wait(&readers->has_finished, &readers->lock);
        pthread_mutex_unlock(&readers->lock);
    }

    /* What follows a short or failed slice is read again next time. */
    for (unsigned i = 0; i < readers->slice_count && done == i * readers->slice_size; i++)
        done += (size_t)MAX(readers->results[i], 0);
    if (readers->results[0] < 0)
        return errno = (int)-readers->results[0], -1;
    return lseek(readers->fd, readers->start + (off_t)done, SEEK_SET) < 0 ? -1 : (ssize_t)done;
}

static unsigned helpers_for(struct readers *readers, int fd, size_t size)
{
    uint64_t now = now_ns();

    readers->recent_ns += readers->last_read_ns ? now - readers->last_read_ns : 0;
    readers->last_read_ns = now;
    uint64_t wanted = readers->recent_bytes / (readers->recent_ns / MICROSECOND + 1) / SHARE_BYTES_PER_US;
    readers->recent_busy_ns -= readers->recent_busy_ns / 4;
    readers->recent_bytes -= readers->recent_bytes / 4;
    readers->recent_ns -= readers->recent_ns / 4;

    if (wanted == 0 || size < SHARED_READ_BYTES_MIN || (readers->start = lseek(fd, 0, SEEK_CUR)) < 0)
        return 0;
    if (!readers->process)
        prepare_to_hire(readers);
    /* Where cores are few, a helper takes more from the ciphers than it spares a caller that keeps up. */
    if (readers->recent_busy_ns * (readers->most + 1) < readers->recent_ns)
        return 0;
    hire(readers, (unsigned)MIN(wanted, size / SLICE_BYTES - 1));
    return (unsigned)MIN(wanted, readers->hired);
}

ssize_t readers_read(struct readers *readers, int fd, void *data, size_t size)
{
    unsigned helpers = helpers_for(readers, fd, size);
    ssize_t count;
    int cancel_state;

    if (helpers > 0) {
        readers->fd = fd;
        readers->data = data;
        readers->size = size;
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
        count = read_in_slices(readers, helpers);
        pthread_setcancelstate(cancel_state, &cancel_state);
    } else {
        count = read(fd, data, size);
        readers->recent_busy_ns += now_ns() - readers->last_read_ns;
    }
    readers->recent_bytes += (uint64_t)MAX(count, 0);
    return count;
}

void readers_dismiss(struct readers *readers)
{
    if (readers->hired == 0 || readers->process != getpid())
        return;
    pthread_mutex_lock(&readers->lock);
    readers->stopping = true;
    pthread_cond_broadcast(&readers->has_work);
    pthread_mutex_unlock(&readers->lock);
    while (readers->hired > 0)
        pthread_join(readers->helpers[--readers->hired], NULL);
}

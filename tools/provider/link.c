#include "tools/provider/link.h"

#include "daemon/base/limits.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

enum {
    /* A clone must live on its original's connection, so new streams leave room for some. */
    NEW_STREAMS_MAX = STREAMS_MAX * 3 / 4,
    /* Calls on one connection take turns, so each thread gets its own, up to this many. */
    THREAD_LINKS_MAX = 8,
};

struct link {
    struct link *next;
    const struct provider *provider;
    gostd *connection;
    pthread_t thread; /* That asked for it. */
    unsigned streams;
    bool retired; /* It takes no new streams, and is closed with its last. */
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* Guards the list and its members' counts and flags. */
static struct link *links;

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

/* Retires the provider's links, or with NULL everybody's. */
static void retire_all(const struct provider *provider)
{
    for (struct link *link = links; link; link = link->next)
        link->retired |= !provider || link->provider == provider;
}

static void unlock_in_child(void)
{
    retire_all(NULL);
    unlock();
}

/* The C library forgets these handlers when the module is unloaded. */
__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(lock, unlock, unlock_in_child);
}

static void close_retired(void)
{
    for (struct link **place = &links, *link; (link = *place);) {
        if (link->retired && link->streams == 0) {
            *place = link->next;
            gostd_disconnect(link->connection);
            free(link);
        } else {
            place = &link->next;
        }
    }
}

/* This thread's link; or the emptiest, once there are enough; or NULL if it is time for another. */
static struct link *choose(const struct provider *provider)
{
    struct link *emptiest = NULL;
    unsigned count = 0;
    for (struct link *link = links; link; link = link->next) {
        if (link->provider != provider || link->retired)
            continue;
        count++;
        if (link->streams >= NEW_STREAMS_MAX)
            continue;
        if (pthread_equal(link->thread, pthread_self()))
            return link;
        if (!emptiest || link->streams < emptiest->streams)
            emptiest = link;
    }
    return count >= THREAD_LINKS_MAX || (emptiest && emptiest->streams == 0) ? emptiest : NULL;
}

static int connect_link(const struct provider *provider, struct link **ret, struct error *error)
{
    struct link *link = malloc(sizeof *link);
    if (!link)
        return fail(error, ENOMEM, "out of memory");
    *link = (struct link){ .provider = provider, .thread = pthread_self(), .streams = 1 };

    struct gostd_connect_options options = { .size = sizeof options, .socket = provider->socket };
    int r = gostd_connect(&options, &link->connection);
    if (r < 0) {
        free(link);
        return fail(error, -r, "%s", gostd_last_error());
    }
    lock();
    link->next = links;
    links = link;
    unlock();
    *ret = link;
    return 0;
}

bool link_was_lost(int result)
{
    return result == -ECONNRESET || result == -ECHILD;
}

int linked_stream_check(const struct linked_stream *linked, int result, struct error *error)
{
    if (result >= 0)
        return result;
    if (link_was_lost(result) || result == -ETIMEDOUT || result == -EPROTO) {
        lock();
        linked->link->retired = true;
        unlock();
    }
    return fail(error, -result, "%s", gostd_last_error());
}

/* Finishes the making of a stream that its link already counts. */
static int keep_or_free(struct linked_stream *linked, int result, struct error *error)
{
    int r = linked_stream_check(linked, result, error);
    if (r < 0)
        linked_stream_free(linked);
    return r;
}

int linked_stream_new(const struct provider *provider, const struct gostd_options *options, struct linked_stream *ret,
                      struct error *error)
{
    for (;;) { /* Each further round has retired an old link. */
        lock();
        struct link *old = choose(provider);
        if (old)
            old->streams++;
        unlock();

        *ret = (struct linked_stream){ .link = old };
        int r = old ? 0 : connect_link(provider, &ret->link, error);
        if (r < 0)
            return r;
        r = keep_or_free(ret, gostd_stream_new(ret->link->connection, options, &ret->stream), error);
        if (!old || !link_was_lost(r))
            return r;
    }
}

int linked_stream_clone(const struct linked_stream *original, struct linked_stream *ret, struct error *error)
{
    *ret = (struct linked_stream){ .link = original->link };
    lock();
    ret->link->streams++;
    unlock();
    return keep_or_free(ret, gostd_stream_clone(original->stream, &ret->stream), error);
}

void linked_stream_free(struct linked_stream *linked)
{
    if (!linked->link)
        return;
    gostd_stream_free(linked->stream);
    lock();
    linked->link->streams--;
    close_retired();
    unlock();
    *linked = (struct linked_stream){ 0 };
}

void links_close(const struct provider *provider)
{
    lock();
    retire_all(provider);
    close_retired();
    unlock();
}

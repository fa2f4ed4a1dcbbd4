#include "daemon/engine/workers.h"

#include "daemon/base/clock.h"
#include "daemon/base/cores.h"
#include "daemon/base/give_way.h"
#include "daemon/base/macros.h"
#include "daemon/base/secret.h"

#include <errno.h>
#include <sched.h>
#include <sys/mman.h>

enum { ROUSED_NS = 150000 };

static _Thread_local struct job *own_job;

struct job *workers_own_job(void)
{
    return own_job;
}

/* Holds the lock, and lets go of it meanwhile. */
static void watch_briefly(struct workers *workers)
{
    unsigned seen = atomic_load_explicit(&workers->added, memory_order_relaxed);
    uint64_t until_ns = workers->roused_until_ns;

    pthread_mutex_unlock(&workers->lock);
    while (atomic_load_explicit(&workers->added, memory_order_relaxed) == seen && now_ns() < until_ns)
        sched_yield();
    pthread_mutex_lock(&workers->lock);
}

/* NULL when it is time to stop. */
static struct chore *await_chore(struct workers *workers)
{
    struct chore *chore;

    pthread_mutex_lock(&workers->lock);
    if (workers->queue.first)
        give_way(&workers->lock);
    while (!(chore = fair_pop(&workers->queue, NULL, NULL)) && !workers->stopping)
        if (now_ns() < workers->roused_until_ns)
            watch_briefly(workers);
        else
            pthread_cond_wait(&workers->wake, &workers->lock);
    pthread_mutex_unlock(&workers->lock);
    return chore;
}

static void *work(void *context)
{
    struct workers *workers = context;

    pthread_setname_np(pthread_self(), "gostd-worker");
    secret_lock_stack();
    pthread_mutex_lock(&workers->lock);
    own_job = &workers->jobs[workers->enrolled++];
    pthread_mutex_unlock(&workers->lock);

    for (struct chore *chore; (chore = await_chore(workers));) {
        bool reports = chore->done; /* Otherwise the chore may be gone once it has run. */
        chore->run(chore);
        secret_scrub_thread();
        if (reports)
            mail_post(workers->mail, chore);
    }
    return NULL;
}

int workers_start(struct workers *workers, unsigned count, struct mail *mail)
{
    *workers = (struct workers){ .lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER, .mail = mail };
    workers->jobs = secret_map((WORKERS_MAX + 1) * sizeof(struct job));
    if (!workers->jobs)
        return -errno;
    own_job = &workers->jobs[WORKERS_MAX];
    secret_lock_stack();

    if (count == 0)
        count = core_count();
    for (; workers->count < MIN(count, (unsigned)WORKERS_MAX); workers->count++) {
        int r = pthread_create(&workers->threads[workers->count], NULL, work, workers);
        if (r != 0)
            return -r;
    }
    return 0;
}

void workers_stop(struct workers *workers)
{
    pthread_mutex_lock(&workers->lock);
    workers->stopping = true;
    pthread_cond_broadcast(&workers->wake);
    pthread_mutex_unlock(&workers->lock);
    for (unsigned i = 0; i < workers->count; i++)
        pthread_join(workers->threads[i], NULL);
    if (workers->jobs)
        munmap(workers->jobs, (WORKERS_MAX + 1) * sizeof(struct job)); /* Each job was wiped after use. */
}

void workers_add(struct workers *workers, struct chore *chore)
{
    pthread_mutex_lock(&workers->lock);
    fair_push(&workers->queue, chore);
    atomic_fetch_add_explicit(&workers->added, 1, memory_order_relaxed); /* A hint; the lock orders the queue. */
    pthread_mutex_unlock(&workers->lock);
    pthread_cond_signal(&workers->wake);
}

bool workers_have_others(struct workers *workers, uid_t owner)
{
    pthread_mutex_lock(&workers->lock);
    bool others = fair_has_others(&workers->queue, owner);
    pthread_mutex_unlock(&workers->lock);
    return others;
}

void workers_rouse(struct workers *workers, unsigned count)
{
    pthread_mutex_lock(&workers->lock);
    workers->roused_until_ns = now_ns() + ROUSED_NS;
    pthread_mutex_unlock(&workers->lock);
    for (unsigned i = 0; i < MIN(count, workers->count - 1); i++)
        pthread_cond_signal(&workers->wake);
}

#include "tools/local/crew.h"

#include "daemon/base/cores.h"
#include "daemon/base/give_way.h"
#include "daemon/base/macros.h"
#include "daemon/base/secret.h"

/* With the lock held. Returns false if no job is left to start. */
static bool do_a_job(struct crew *crew)
{
    for (size_t i = 1; i <= LANES; i++) {
        struct batch *batch = &crew->batches[(crew->newest + i) % LANES];
        if (batch->started == batch->count)
            continue;
        size_t job = batch->started++;
        pthread_mutex_unlock(&crew->lock);
        crew->do_job(crew->context, batch->lane, job);
        pthread_mutex_lock(&crew->lock);
        if (++batch->finished == batch->count)
            pthread_cond_signal(&crew->has_finished);
        return true;
    }
    return false;
}

static void *work(void *context)
{
    struct crew *crew = context;

    pthread_mutex_lock(&crew->lock);
    while (!crew->stopping)
        if (do_a_job(crew))
            give_way(&crew->lock);
        else
            pthread_cond_wait(&crew->has_work, &crew->lock);
    pthread_mutex_unlock(&crew->lock);
    secret_scrub_thread();
    return NULL;
}

void crew_start(struct crew *ret, void (*do_job)(void *context, struct lane *lane, size_t job), void *context)
{
    *ret = (struct crew){ do_job, context, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                          .has_finished = PTHREAD_COND_INITIALIZER };
    ret->threads_wanted = MIN(core_count() - 1, (unsigned)CREW_THREADS_MAX);
}

void crew_stop(struct crew *crew)
{
    pthread_mutex_lock(&crew->lock);
    crew->stopping = true;
    pthread_cond_broadcast(&crew->has_work);
    pthread_mutex_unlock(&crew->lock);
    while (crew->thread_count > 0)
        pthread_join(crew->threads[--crew->thread_count], NULL);
    secret_scrub_thread();
}

void crew_submit(struct crew *crew, struct lane *lane, size_t jobs)
{
    pthread_mutex_lock(&crew->lock);
    crew->batches[lane->index] = (struct batch){ lane, .count = jobs };
    crew->newest = lane->index;
    /* A recording's or a range's few chunks would not repay starting a thread. */
    while (jobs > 1 && lane->size > 2 * SEALED_CELL_BYTES && crew->thread_count < crew->threads_wanted &&
           pthread_create(&crew->threads[crew->thread_count], NULL, work, crew) == 0)
        crew->thread_count++;
    pthread_cond_broadcast(&crew->has_work);
    pthread_mutex_unlock(&crew->lock);
}

bool crew_complete(struct crew *crew, const struct lane *lane, bool wait)
{
    const struct batch *batch = &crew->batches[lane->index];

    pthread_mutex_lock(&crew->lock);
    while (wait && batch->finished < batch->count)
        if (!do_a_job(crew))
            pthread_cond_wait(&crew->has_finished, &crew->lock);
    bool is_done = batch->finished == batch->count;
    pthread_mutex_unlock(&crew->lock);
    return is_done;
}

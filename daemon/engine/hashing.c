#include "daemon/engine/hashing.h"

#include "daemon/base/clock.h"
#include "daemon/base/macros.h"

enum { STEP_NS = 1000000 };

/* Each slice is as long as all before it, so the step fits its time on fast code and slow, with few looks at the clock.
 */
static void hash_for_a_while(struct task *task)
{
    struct gost_piece *piece = &task->piece;
    uint64_t start = now_ns();
    uint64_t step_ns = company_has_others(task->company, task->owner, start) ? BRIEF_STEP_NS : STEP_NS;
    size_t done = 0;

    do {
        size_t size = MIN(MAX(done, (size_t)STREEBOG_BLOCK_BYTES), piece->size - done);
        gost_digest_update(&task->digest, piece->in + done, size);
        done += size;
    } while (done < piece->size && now_ns() - start < step_ns / 2);
    piece->in += done;
    piece->size -= done;
}

static void step(struct chore *chore)
{
    struct task *task = CONTAINER_OF(chore, struct task, step);
    pthread_mutex_t *lock = task->lock;

    hash_for_a_while(task);
    if (task->piece.size == 0 && task->piece.part == GOST_LAST)
        gost_digest_finish(&task->digest, task->piece.out);

    pthread_mutex_lock(lock);
    bool goes_on = task->piece.size > 0 && !task->failure;
    if (!goes_on)
        task_end_plan(task);
    pthread_mutex_unlock(lock);
    if (goes_on)
        workers_add(task->workers, chore);
}

void hashing_submit(struct workers *workers, struct task *task)
{
    task_give_to_workers(task, workers, step, 0);
}

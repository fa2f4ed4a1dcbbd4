#include "daemon/engine/calls.h"

#include "daemon/base/macros.h"

static void step(struct chore *chore)
{
    struct task *task = CONTAINER_OF(chore, struct task, step);
    pthread_mutex_t *lock = task->lock;

    pthread_mutex_lock(lock);
    size_t index = task->next_message++;
    bool goes_on = task->next_message < task->call_count && !task->failure;
    task->holds++;
    pthread_mutex_unlock(lock);
    if (goes_on)
        workers_add(task->workers, chore);

    task->call(task, index);
    pthread_mutex_lock(lock);
    if (!goes_on)
        task_end_plan(task);
    task_release(task);
    pthread_mutex_unlock(lock);
}

void calls_submit(struct workers *workers, struct task *task)
{
    task_give_to_workers(task, workers, step, (unsigned)task->call_count - 1);
}

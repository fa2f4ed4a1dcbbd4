#include "daemon/engine/cpu.h"

#include "daemon/base/macros.h"
#include "daemon/gost/execute.h"

enum {
    ON_THE_SPOT_ALONE_NS = 100000, /* With no other client to hold up. */
    JOB_MIN_NS = 50000,
    JOB_MAX_NS = 1000000,
    JOB_STEP_BYTES = 4 * KIB,
    BRIEF_JOB_STEP_BYTES = 256, /* A page of tiny messages, or of the slowest code, is not brief. */
};

/* One job. Returns whether the plan goes on, in which case a worker has passed it to the next. */
static bool run_job(struct task *task, bool on_worker)
{
    pthread_mutex_t *lock = task->lock;
    struct job *job = workers_own_job();
    size_t bytes;

    bool complete = task_plan_job(task, job, &bytes);
    pthread_mutex_lock(lock);
    bool goes_on = !complete && !task->failure;
    task->holds++;
    if (!goes_on)
        task_end_plan(task);
    pthread_mutex_unlock(lock);
    if (goes_on && on_worker)
        workers_add(task->workers, &task->step);

    gost_execute_job(task->cpu, job, task->out.host, task->in.host);
    task_collect_job(task, job);
    pthread_mutex_lock(lock);
    task_release(task);
    pthread_mutex_unlock(lock);
    return goes_on;
}

static void step_on_worker(struct chore *step)
{
    run_job(CONTAINER_OF(step, struct task, step), true);
}

/* Jobs of `job_ns`, for a task of `ns`. */
static struct job_shape shape_for(const struct task *task, double ns, double job_ns, size_t step_bytes)
{
    size_t bytes = ns > job_ns ? (size_t)((double)task->size * job_ns / ns) : task->size;

    bytes = ROUND_UP(MAX(bytes, 1), step_bytes);
    return (struct job_shape){ .bytes = bytes, .run_bytes = bytes };
}

void cpu_submit(struct workers *workers, struct task *task, double bytes_ns)
{
    double ns = bytes_ns + task_planning_ns(task, ENGINE_CPU);
    bool on_the_spot = ns <= (task->alone ? ON_THE_SPOT_ALONE_NS : ON_THE_SPOT_NS);
    bool parallel = task->kind != TASK_SKIP && gost_is_parallel(task->stream.algorithm, task->stream.decrypt);
    double share_ns = parallel ? ns / workers->count : ns;
    double job_ns = on_the_spot ? ns : MIN(MAX(share_ns, JOB_MIN_NS), JOB_MAX_NS);

    task->usual = shape_for(task, ns, job_ns, JOB_STEP_BYTES);
    task->brief = shape_for(task, ns, MIN(job_ns, BRIEF_STEP_NS), BRIEF_JOB_STEP_BYTES);
    if (on_the_spot) {
        task->on_the_spot = true;
        while (run_job(task, false))
            continue;
        return;
    }

    /* Each worker hands the plan to the next. Woken in that order, they would wait for one another. */
    unsigned helpers = share_ns < ns && task->sharers == 1 ? (unsigned)MAX(ns / job_ns - 1, 0) : 0;
    task_give_to_workers(task, workers, step_on_worker, helpers);
}

/* A task's course on the GPU. It waits for one of the ring's jobs, fills and pushes it, and queues again for the
 * next. The event thread fills jobs itself unless that means long key chains or copies; it alone collects them. */
#include "daemon/engine/core.h"

#include "daemon/base/clock.h"
#include "daemon/base/macros.h"
#include "daemon/base/units.h"

#include <errno.h>
#include <string.h>

enum {
    WINDOW_BYTES_PER_SM = 512 * KIB,
    WINDOW_BYTES_MIN = 4 * MIB,
    WINDOW_BYTES_MAX = 12 * MIB,
    LINK_BOUND_SMS = 32,         /* So many outrun any link with tables alone. */
    SMALL_TASK_BYTES = 64 * KIB, /* These do not wait for the window. */

    /* The GPU cannot interrupt us. Answers that are due soon are polled for; the rest are found by a timer. */
    POLL_BYTES_MAX = 2 * MIB,
    POLL_NS = 80000,
    POLL_WITHOUT_LOOKING_UP_NS = 8000,
    TIMER_MIN_NS = 30000,
    TIMER_MAX_NS = 1000000,
    TIMER_BYTES_PER_NS = 160, /* Looks again when a fast link would be a third of the way through the jobs. */
    CLOCK_STEP_MAX_NS = 100000000,
};

static unsigned take_bit(uint32_t *bits)
{
    unsigned index = (unsigned)__builtin_ctz(*bits);
    *bits &= *bits - 1;
    return index;
}

static struct job *job_of(const struct engine *engine, const struct gpu_job *job)
{
    return &engine->device.ring.memory->jobs[job->index];
}

static void queue_task(struct feed *feed, struct task *task)
{
    chore_push(&feed->waiting[task->key.size > SMALL_TASK_BYTES], &task->step);
}

/* With the lock held: gives a job to the first task of a queue, if it can have one now. */
static struct gpu_job *grant_job(struct feed *feed, bool bulk)
{
    struct chore_queue *queue = &feed->waiting[bulk];
    struct task *task;

    for (; queue->first; chore_pop(queue), task_end_plan(task)) {
        task = CONTAINER_OF(queue->first, struct task, step);
        if (!task->failure)
            break;
    }
    if (!queue->first || !feed->free_jobs || (task->staged && !feed->free_stages) ||
        (bulk && feed->bytes_taken >= feed->window_bytes))
        return NULL;

    struct gpu_job *job = &feed->jobs[take_bit(&feed->free_jobs)];
    chore_pop(queue);
    task->holds++;
    job->task = task;
    job->stage = task->staged ? &feed->stages[take_bit(&feed->free_stages)] : NULL;
    job->bytes = 0;
    return job;
}

/* With the lock held. */
static void return_job(struct feed *feed, struct gpu_job *job)
{
    feed->free_jobs |= 1U << job->index;
    if (job->stage)
        feed->free_stages |= 1U << (job->stage - feed->stages);
    feed->bytes_taken -= job->bytes;
    task_release(job->task);
}

/* With the lock held. The GPU may yet touch the job, but a closed feed never uses it again. */
static void abandon_job(struct engine *engine, struct gpu_job *job)
{
    job->task->failure = -EAGAIN;
    gost_job_wipe(job_of(engine, job));
    if (job->stage)
        stage_wipe(job->stage);
    return_job(&engine->feed, job);
}

/* With the lock held. */
static void push_job(struct engine *engine, struct gpu_job *job)
{
    struct feed *feed = &engine->feed;

    job->pushed_at = feed->clock_ns;
    feed->pushed_jobs |= 1U << job->index;
    feed->last_push_ns = now_ns();
    cuda_thread_push(&engine->cuda, job->index);
    if (!feed->watched)
        mail_wake(&engine->mail);
    feed->watched = true;
}

static void fill_job(struct gpu_job *job)
{
    struct task *task = job->task;
    struct engine *engine = task->engine;
    struct feed *feed = &engine->feed;
    struct job *contents = job_of(engine, job);
    size_t bytes;

    bool complete = task_plan_job(task, contents, &bytes);
    contents->header.in = task->in.address;
    contents->header.out = task->out.address;
    contents->header.link_bound = task->client && engine->device.settings.sms >= LINK_BOUND_SMS;
    if (job->stage)
        stage_in(job->stage, contents, task->in.host);

    pthread_mutex_lock(&engine->lock);
    feed->bytes_taken += job->bytes = bytes;
    if (feed->closed)
        abandon_job(engine, job);
    else if (contents->header.run_count == 0)
        return_job(feed, job);
    else
        push_job(engine, job);
    if (complete || task->failure)
        task_end_plan(task);
    else
        queue_task(feed, task);
    pthread_mutex_unlock(&engine->lock);
}

static void fill_on_worker(struct chore *chore);

/* Hands out jobs while there are any. A worker passes the task that it has just served, and keeps that one. */
static void pump(struct engine *engine, const struct task *own_task)
{
    for (unsigned bulk = 0, refusals = 0; refusals < 2; bulk ^= 1) {
        pthread_mutex_lock(&engine->lock);
        struct gpu_job *job = grant_job(&engine->feed, bulk);
        pthread_mutex_unlock(&engine->lock);

        refusals = job ? 0 : refusals + 1;
        if (job && job->task->plans_on_worker && job->task != own_task) {
            job->chore.run = fill_on_worker;
            workers_add(&engine->workers, &job->chore);
        } else if (job) {
            fill_job(job);
        }
    }
}

static void fill_on_worker(struct chore *chore)
{
    struct gpu_job *job = CONTAINER_OF(chore, struct gpu_job, chore);
    const struct task *task = job->task;
    struct engine *engine = task->engine;

    fill_job(job);
    pump(engine, task);
    workers_rouse(&engine->workers, 0); /* The stream's next piece waits for this plan, and is about to come. */
}

void feed_add(struct engine *engine, struct task *task)
{
    pthread_mutex_lock(&engine->lock);
    queue_task(&engine->feed, task);
    pthread_mutex_unlock(&engine->lock);
    pump(engine, NULL);
}

static void collect_job(struct chore *chore)
{
    struct gpu_job *job = CONTAINER_OF(chore, struct gpu_job, chore);
    struct engine *engine = job->task->engine;

    if (job->stage) {
        stage_out(job->stage, job_of(engine, job), job->task->out.host);
        stage_wipe(job->stage);
    }
    task_collect_job(job->task, job_of(engine, job));
    pthread_mutex_lock(&engine->lock);
    return_job(&engine->feed, job);
    pthread_mutex_unlock(&engine->lock);
    pump(engine, NULL);
}

static uint32_t finished_among(const struct ring *ring, uint32_t jobs)
{
    uint32_t finished = 0;

    while (jobs) {
        unsigned index = take_bit(&jobs);
        finished |= (uint32_t)ring_is_done(ring, index) << index;
    }
    return finished;
}

static void collect_jobs(struct engine *engine, uint32_t finished)
{
    struct feed *feed = &engine->feed;

    pthread_mutex_lock(&engine->lock);
    feed->pushed_jobs &= ~finished;
    pthread_mutex_unlock(&engine->lock);
    while (finished) {
        struct gpu_job *job = &feed->jobs[take_bit(&finished)];
        job->chore.run = collect_job;
        if (job->stage && job->task->plans_on_worker)
            workers_add(&engine->workers, &job->chore);
        else
            collect_job(&job->chore);
    }
}

/* Time counts against the GPU only while it could be working and we are there to see it. */
static void check_deadline(struct engine *engine, uint32_t pushed, uint64_t now)
{
    struct feed *feed = &engine->feed;
    bool overdue = false;

    pthread_mutex_lock(&engine->lock);
    if (feed->last_poll_ns != NEVER && !cuda_thread_activity(&engine->cuda).in_chore)
        feed->clock_ns += MIN(now - feed->last_poll_ns, (uint64_t)CLOCK_STEP_MAX_NS);
    while (pushed)
        overdue |= feed->clock_ns - feed->jobs[take_bit(&pushed)].pushed_at > engine->config.deadline_ns;
    pthread_mutex_unlock(&engine->lock);

    if (overdue) {
        struct error reason;
        error_set(&reason, "a job missed its deadline of %s", format_duration((double)engine->config.deadline_ns).text);
        engine_fail_gpu(engine, reason.text);
    }
}

static void set_timer(struct feed *feed, size_t bytes, uint64_t quiet_ns, uint64_t now)
{
    if (feed->timer_due_ns > now)
        return;

    uint64_t wait = MAX(bytes / TIMER_BYTES_PER_NS, quiet_ns / 8);
    feed->timer_due_ns = now + MIN(MAX(wait, (uint64_t)TIMER_MIN_NS), (uint64_t)TIMER_MAX_NS);
    sd_event_source_set_time(feed->timer, feed->timer_due_ns / MICROSECOND + 1);
    sd_event_source_set_enabled(feed->timer, SD_EVENT_ONESHOT);
}

bool feed_poll(struct engine *engine)
{
    struct feed *feed = &engine->feed;

    pthread_mutex_lock(&engine->lock);
    uint32_t pushed = feed->pushed_jobs;
    size_t bytes = feed->bytes_taken;
    uint64_t last_push_ns = feed->last_push_ns;
    feed->watched = pushed;
    pthread_mutex_unlock(&engine->lock);

    uint64_t now = now_ns();
    if (!pushed) {
        feed->last_poll_ns = NEVER;
        return false;
    }

    bool soon = bytes <= POLL_BYTES_MAX && now - last_push_ns < POLL_NS;
    uint32_t finished = finished_among(&engine->device.ring, pushed);
    while (!finished && soon && now_ns() - now < POLL_WITHOUT_LOOKING_UP_NS)
        finished = finished_among(&engine->device.ring, pushed);

    if (finished) {
        feed->last_answer_ns = now;
        collect_jobs(engine, finished);
    }
    if (pushed != finished)
        check_deadline(engine, pushed & ~finished, now);
    feed->last_poll_ns = now;
    if (!soon && !finished)
        set_timer(feed, bytes, now - MAX(last_push_ns, feed->last_answer_ns), now);
    return soon || finished;
}

/* The GPU may still be running, and its output under a half-wiped key would give the other half away. So the runs
 * go first, and those that it has already fetched get time to fetch their keys. */
static void withdraw_runs(struct engine *engine)
{
    for (uint32_t pushed = engine->feed.pushed_jobs; pushed;) {
        struct job *job = job_of(engine, &engine->feed.jobs[take_bit(&pushed)]);
        explicit_bzero(job->runs, job->header.run_count * sizeof *job->runs);
    }
    nanosleep(&(struct timespec){ .tv_nsec = MILLISECOND }, NULL);
}

void feed_close(struct engine *engine)
{
    struct feed *feed = &engine->feed;

    pthread_mutex_lock(&engine->lock);
    feed->closed = true;
    if (feed->pushed_jobs)
        withdraw_runs(engine);
    while (feed->pushed_jobs)
        abandon_job(engine, &feed->jobs[take_bit(&feed->pushed_jobs)]);
    for (size_t bulk = 0; bulk < COUNT_OF(feed->waiting); bulk++)
        for (struct chore *step; (step = chore_pop(&feed->waiting[bulk]));) {
            struct task *task = CONTAINER_OF(step, struct task, step);
            task->failure = -EAGAIN;
            task_end_plan(task);
        }
    pthread_mutex_unlock(&engine->lock);
}

/* The timer only ends the loop's sleep; every turn polls. */
static int on_timer(sd_event_source *source, uint64_t usec, void *context)
{
    (void)source, (void)usec, (void)context;
    return 0;
}

int feed_open(struct engine *engine)
{
    struct feed *feed = &engine->feed;
    const struct gpu_memory *memory = &engine->device.memory;
    size_t window = (size_t)engine->device.settings.sms * WINDOW_BYTES_PER_SM;

    _Static_assert(RING_JOBS == 32, "a word has a bit for each job");
    feed->free_jobs = UINT32_MAX;
    feed->free_stages = (1U << STAGES) - 1;
    feed->window_bytes = MIN(MAX(window, (size_t)WINDOW_BYTES_MIN), (size_t)WINDOW_BYTES_MAX);
    for (unsigned i = 0; i < RING_JOBS; i++)
        feed->jobs[i].index = i;
    for (size_t i = 0; i < STAGES; i++)
        feed->stages[i].buffer =
            (struct buffer){ (uint8_t *)memory->host + i * STAGE_BYTES, memory->address + i * STAGE_BYTES };
    return sd_event_add_time(engine->event, &feed->timer, CLOCK_MONOTONIC, UINT64_MAX, 1, on_timer, NULL);
}

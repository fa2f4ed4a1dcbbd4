/* A task's start and end on the event thread, and its course on the CPU. */
#include "daemon/engine/core.h"

#include "daemon/base/bytes.h"
#include "daemon/base/clock.h"
#include "daemon/base/macros.h"
#include "daemon/gost/execute.h"

#include <errno.h>

enum {
    /* Waking a worker and hearing back costs about this much, so shorter work is done on the spot. */
    ON_THE_SPOT_NS = 25000,
    ON_THE_SPOT_ALONE_NS = 100000, /* With no other client to hold up. */
    CPU_JOB_MIN_NS = 50000,
    CPU_JOB_MAX_NS = 1000000,
    KEY_CHANGE_NS = 1000, /* A guess that suffices to tell short work from long. */
    MESSAGE_NS = 500,

    /* A client that asks again this soon after an answer will do so once more. Staying awake spares it our waking. */
    EAGER_CLIENT_NS = 80000,
    LINGER_NS = 30000,

    GPU_ROW_BYTES = 16 * KIB, /* What one SM takes at a time. */
    GPU_RUN_BYTES_MAX = 128 * KIB,
    GPU_RUNS_IN_FLIGHT = 96,
    GPU_RUNS_PER_TASK_MIN = 8,
    STAGE_ON_THE_SPOT_BYTES = 128 * KIB,
};

int task_check_engine(const struct engine *engine, const struct gost_stream *stream, enum engine_kind wanted,
                      struct error *error)
{
    if (wanted != ENGINE_GPU)
        return 0;
    if (!gost_is_parallel(stream->algorithm, stream->decrypt))
        return fail(error, ENOTSUP, "%s%s is serial, so it runs on the CPU only", stream->algorithm->name,
                    gost_is_parallel(stream->algorithm, true) ? " encryption" : "");
    if (engine->gpu_state != GPU_ACTIVE)
        return fail(error, ENODEV, "the GPU is not in service: %s", engine->gpu_reason.text);
    return 0;
}

/* One job on the CPU. Returns whether the plan goes on, in which case a worker has passed it to the next. */
static bool run_cpu_job(struct task *task, bool on_worker)
{
    struct engine *engine = task->engine;
    struct job *job = workers_own_job();
    size_t bytes;

    bool complete = task_plan_job(task, job, &bytes);
    pthread_mutex_lock(&engine->lock);
    bool goes_on = !complete && !task->failure;
    task->holds++;
    if (!goes_on)
        task_end_plan(task);
    pthread_mutex_unlock(&engine->lock);
    if (goes_on && on_worker)
        workers_add(&engine->workers, &task->step);

    gost_execute_job(engine->cpu, job, task->out.host, task->in.host);
    task_collect_job(task, job);
    pthread_mutex_lock(&engine->lock);
    task_release(task);
    pthread_mutex_unlock(&engine->lock);
    return goes_on;
}

static void step_on_worker(struct chore *step)
{
    run_cpu_job(CONTAINER_OF(step, struct task, step), true);
}

/* The serial work that comes on top of the bytes. */
static double planning_ns(const struct task *task)
{
    const struct gost_stream *stream = &task->stream;
    uint64_t span = task->kind == TASK_SKIP ? task->offset : task->key.size;
    uint64_t key_changes = stream->section ? span / stream->section : 0;
    bool starts_streams = stream->algorithm->mode != GOST_MGM || task->route.engine == ENGINE_CPU;

    return (double)(key_changes * KEY_CHANGE_NS + (starts_streams ? task->message_count * MESSAGE_NS : 0));
}

static void start_on_cpu(struct engine *engine, struct task *task)
{
    double ns = route_one_core_ns(&engine->router, &task->key) + planning_ns(task);
    bool alone = task->client == engine->last_client && task->sharers == 1;
    bool on_the_spot = ns <= (alone ? ON_THE_SPOT_ALONE_NS : ON_THE_SPOT_NS);
    double share_ns = gost_is_parallel(task->key.algorithm, task->key.decrypt) ? ns / engine->workers.count : ns;
    double job_ns = on_the_spot ? ns : MIN(MAX(share_ns, CPU_JOB_MIN_NS), CPU_JOB_MAX_NS);
    size_t job_bytes = ns > job_ns ? (size_t)((double)task->key.size * job_ns / ns) : task->key.size;

    task->job_bytes = task->run_bytes = ROUND_UP(MAX(job_bytes, 1), 4 * KIB);
    task->step.run = step_on_worker;
    if (on_the_spot) {
        while (run_cpu_job(task, false))
            continue;
        return;
    }

    /* Each worker hands the plan to the next. Woken in that order, they would wait for one another. */
    unsigned helpers = share_ns < ns && task->sharers == 1 ? (unsigned)MAX(ns / job_ns - 1, 0) : 0;
    workers_add(&engine->workers, &task->step);
    if (helpers > 0)
        workers_rouse(&engine->workers, helpers);
}

/* A lone task spreads over the SMs. A full window goes in long runs, whose reads and writes overlap on the link. */
static size_t run_bytes_for(const struct engine *engine, const struct task *task)
{
    unsigned sms = engine->device.settings.sms;
    size_t in_flight = MIN(task->key.size * task->sharers, engine->feed.window_bytes);
    size_t share = MIN(in_flight / MIN(sms, (unsigned)GPU_RUNS_IN_FLIGHT),
                       task->key.size / MIN(sms, (unsigned)GPU_RUNS_PER_TASK_MIN));

    if (share <= GPU_ROW_BYTES)
        return GPU_ROW_BYTES;
    return MIN(ROUND_UP(share, RING_LONG_RUN_BYTES), (size_t)GPU_RUN_BYTES_MAX);
}

static void start_on_gpu(struct engine *engine, struct task *task)
{
    task->job_bytes = STAGE_JOB_BYTES; /* Unstaged too: short jobs keep the window evenly full. */
    task->run_bytes = task->client ? run_bytes_for(engine, task) : RING_LONG_RUN_BYTES;
    task->plans_on_worker =
        planning_ns(task) > ON_THE_SPOT_NS || (task->staged && task->key.size > STAGE_ON_THE_SPOT_BYTES);
    feed_add(engine, task);
}

/* Sets the task's size, and whether the GPU would need its bytes copied. */
static void survey(struct task *task)
{
    uint64_t offsets = task->in.address | task->out.address | task->stream.section | task->stream.position;

    task->key =
        (struct route_key){ task->stream.algorithm, task->stream.decrypt, task->kind == TASK_BATCH, task->piece.size };
    for (const struct task_message *m = task->messages; m && m < task->messages + task->message_count; m++) {
        task->key.size += (size_t)m->in_size + m->aad_size;
        offsets |= m->in | m->out | m->aad;
    }
    task->staged = !task->in.address || !task->out.address || offsets % JOB_ALIGNMENT;
}

static struct route choose_engine(struct engine *engine, const struct task *task)
{
    if (task->kind == TASK_SKIP || task->piece.part == GOST_AAD)
        return (struct route){ .engine = ENGINE_CPU };

    /* Where slots are registered, the few requests that would be copied stay out of the router's figures. */
    bool typical = !(task->staged && engine->zero_copy) && !engine->benchmarking && task->client;
    if (task->wanted != ENGINE_AUTO)
        return typical ? route_forced(task->wanted) : (struct route){ .engine = task->wanted };
    if (!typical || engine->gpu_state != GPU_ACTIVE || !gost_is_parallel(task->key.algorithm, task->key.decrypt))
        return (struct route){ .engine = ENGINE_CPU };
    return route_choose(&engine->router, &task->key);
}

static unsigned tasks_running(const struct engine *engine)
{
    return engine->counts[0].running + engine->counts[1].running;
}

static void account_for_end(struct engine *engine, const struct task *task)
{
    struct engine_counts *counts = &engine->counts[task->route.engine == ENGINE_GPU];
    uint64_t now = now_ns();

    if (task->started_ns - engine->last_end_ns < EAGER_CLIENT_NS)
        engine->linger_until_ns = now + LINGER_NS;
    engine->last_end_ns = now;
    counts->running--;
    if (tasks_running(engine) == 0)
        engine->busy_ns += now - engine->busy_since_ns;
    if (task->result < 0 || task->kind == TASK_SKIP)
        return;
    counts->requests++;
    counts->bytes += task->key.size;
    if (task->route.weight > 0 || task->route.trial)
        route_observe(&engine->router, &task->key, task->route, (double)(now - task->started_ns) / task->sharers);
    self_test_if_due(engine, task->route.engine, now);
}

static void on_news(struct chore *news)
{
    struct task *task = CONTAINER_OF(news, struct task, news);
    struct engine *engine = task->engine;

    pthread_mutex_lock(&engine->lock);
    task->news_posted = false;
    task->planned = task->plan_complete;
    task->done = task->holds == 0;
    task->result = task->failure;
    pthread_mutex_unlock(&engine->lock);

    if (task->done) {
        xor_bytes(task->stream.mgm.sum, task->stream.mgm.sum, task->sum, sizeof task->sum);
        if (task->client)
            account_for_end(engine, task);
    }
    task->on_news(task);
}

void task_start(struct engine *engine, struct task *task)
{
    task->engine = engine;
    task->news.done = on_news;
    task->holds = 1;
    task->piece.in = task->in.host;
    task->piece.out = task->out.host;
    if (task->kind == TASK_BATCH) {
        task->stream.open = false;
        task->stream.position = 0;
    }
    survey(task);
    task->route = choose_engine(engine, task);
    task->started_ns = now_ns();
    if (task->client) {
        if (tasks_running(engine) == 0)
            engine->busy_since_ns = task->started_ns;
        task->sharers = ++engine->counts[task->route.engine == ENGINE_GPU].running;
    }
    (task->route.engine == ENGINE_GPU ? start_on_gpu : start_on_cpu)(engine, task);
    engine->last_client = task->client;
}

void task_cancel(struct task *task)
{
    pthread_mutex_lock(&task->engine->lock);
    if (!task->failure && !task->plan_complete)
        task->failure = -ECANCELED;
    pthread_mutex_unlock(&task->engine->lock);
}

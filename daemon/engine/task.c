#include "daemon/engine/task.h"

#include "daemon/base/bytes.h"
#include "daemon/base/clock.h"
#include "daemon/base/macros.h"
#include "daemon/engine/workers.h"

#include <errno.h>

enum {
    KEY_CHANGE_NS = 1000, /* A guess that suffices to tell short work from long. */
    MESSAGE_NS = 500,
    KEY_CHANGES_PER_STEP = 1024,
    STAGE_ON_THE_SPOT_BYTES = 128 * KIB,
};

static void on_news(struct chore *news)
{
    struct task *task = CONTAINER_OF(news, struct task, news);

    task_read_news(task);
    task->on_news(task);
}

void task_prepare(struct task *task, pthread_mutex_t *lock, struct mail *mail)
{
    task->lock = lock;
    task->mail = mail;
    task->news.done = on_news;
    task->step.owner = task->owner = task->client ? task->owner : OWNER_DAEMON;
    task->holds = task->sharers = 1;
    task->piece.in = task->in.host;
    task->piece.out = task->out.host;
    if (task->kind == TASK_BATCH) {
        task->stream.open = false;
        task->stream.position = 0;
    }

    uint64_t offsets = task->in.address | task->out.address | task->stream.section | task->stream.position;
    task->size = task->piece.size;
    for (const struct task_message *m = task->messages; m && m < task->messages + task->message_count; m++) {
        task->size += (size_t)m->in_size + m->aad_size;
        offsets |= m->in | m->out | m->aad;
    }
    for (size_t i = 0; i < task->move_count; i++)
        task->size += task->moves[i].size;
    task->staged = !task->in.address || !task->out.address || (offsets % JOB_ALIGNMENT && !task_only_moves(task));
    task->laborious = task->kind == TASK_DIGEST || task->kind == TASK_CALLS ||
                      task_planning_ns(task, ENGINE_GPU) > ON_THE_SPOT_NS ||
                      (task->staged && task->size > STAGE_ON_THE_SPOT_BYTES);
}

int task_check_alignment(const struct task *task, uint32_t in, uint32_t out, struct error *error)
{
    if ((task->in.on_device && (task->in.address | in) % JOB_ALIGNMENT) ||
        (task->out.on_device && (task->out.address | out) % JOB_ALIGNMENT))
        return fail(error, EINVAL, "in GPU memory a cipher's data starts at a multiple of %d bytes", JOB_ALIGNMENT);
    return 0;
}

double task_planning_ns(const struct task *task, enum engine_kind engine)
{
    const struct gost_stream *stream = &task->stream;

    if (task_only_moves(task))
        return 0;
    uint64_t span = task->kind == TASK_SKIP ? task->offset : task->size;
    uint64_t key_changes = stream->section ? span / stream->section : 0;
    bool starts_streams = stream->algorithm->mode != GOST_MGM || engine == ENGINE_CPU;

    return (double)(key_changes * KEY_CHANGE_NS + (starts_streams ? task->message_count * MESSAGE_NS : 0));
}

static bool plan_mgm_message(struct task *task, const struct task_message *message, struct gost_sink *sink)
{
    struct job_run run = {
        .in = message->in,
        .out = message->out,
        .size = message->in_size - (task->stream.decrypt ? task->stream.tag_size : 0),
        .aad = message->aad,
        .aad_size = message->aad_size,
        .nonce_is_aad = message->nonce_is_aad,
        .label = (uint16_t)task->next_message,
    };

    memcpy(run.state, message->iv, sizeof run.state);
    return gost_plan_message(&task->stream, &run, sink);
}

/* As a stream of its own, which may continue in the next job. */
static bool plan_plain_message(struct task *task, const struct task_message *message, struct gost_sink *sink)
{
    struct gost_piece *piece = &task->piece;

    if (!task->stream.open) {
        gost_stream_start(&task->stream, message->iv);
        *piece = (struct gost_piece){
            .part = GOST_LAST,
            .in = task->in.host + message->in,
            .out = task->out.host + message->out,
            .size = message->in_size,
        };
    }
    if (!gost_plan(&task->stream, piece, sink))
        return false;
    task->results[task->next_message] = piece->bad_padding ? -EILSEQ : (int32_t)piece->out_size;
    return true;
}

static bool plan_batch(struct task *task, struct gost_sink *sink)
{
    bool mgm = task->stream.algorithm->mode == GOST_MGM;

    for (; task->next_message < task->message_count; task->next_message++)
        if (task->results[task->next_message] >= 0 &&
            !(mgm ? plan_mgm_message : plan_plain_message)(task, &task->messages[task->next_message], sink))
            return false;
    return true;
}

static bool plan_moves(struct task *task, struct gost_sink *sink)
{
    struct job *job = sink->job;

    /* A block loads the tables of its job's cipher, and these come between the jobs that open sealed files. */
    job->header = (struct job_header){ .cipher = JOB_KUZNYECHIK, .op = task->kind == TASK_COPY ? JOB_COPY : JOB_ZERO };
    for (; task->next_move < task->move_count; task->next_move++, task->piece.planned = 0) {
        const struct task_move *move = &task->moves[task->next_move];
        for (uint32_t at, size; (at = (uint32_t)task->piece.planned) < move->size; task->piece.planned += size) {
            size = (uint32_t)MIN(move->size - at, sink->run_bytes);
            if (size > sink->budget || job->header.run_count == JOB_RUNS_MAX)
                return false;
            job->runs[job->header.run_count++] = (struct job_run){
                .in = (task->kind == TASK_COPY ? move->in : move->out) + at, .out = move->out + at, .size = size
            };
            sink->budget -= size;
        }
    }
    return true;
}

static bool plan_cipher(struct task *task, struct gost_sink *sink, unsigned key_changes)
{
    gost_job_begin(sink->job, &task->stream);
    if (task->kind == TASK_SKIP)
        return gost_stream_skip(&task->stream, task->offset, key_changes);
    return task->kind == TASK_BATCH ? plan_batch(task, sink) : gost_plan(&task->stream, &task->piece, sink);
}

bool task_plan_job(struct task *task, struct job *job, size_t *ret_bytes)
{
    uint64_t now = now_ns();
    bool brief =
        (task->route.engine == ENGINE_GPU ? company_is_active : company_has_others)(task->company, task->owner, now);
    const struct job_shape *shape = brief ? &task->brief : &task->usual;
    size_t budget = shape->bytes;
    unsigned key_changes = KEY_CHANGES_PER_STEP;

    if (task->stream.section && company_has_others(task->worker_company, task->owner, now)) {
        key_changes = BRIEF_STEP_NS / KEY_CHANGE_NS;
        budget = MIN(budget, (size_t)task->stream.section * key_changes);
    }

    struct gost_sink sink = {
        .job = job,
        .in = task->in.host,
        .out = task->out.host,
        .run_bytes = shape->run_bytes,
        .budget = budget,
    };
    bool complete = task_only_moves(task) ? plan_moves(task, &sink) : plan_cipher(task, &sink, key_changes);

    job->header.link_bound = shape->link_bound;
    *ret_bytes = budget - sink.budget;
    return complete;
}

static void reject_forgeries(struct task *task, const struct job *job)
{
    for (const struct job_run *run = job->runs; run < job->runs + job->header.run_count; run++)
        if (run->forged) {
            if (!task->out.on_device) /* There it takes another task. */
                explicit_bzero(task->out.host + run->out, run->size);
            task->results[run->label] = -EBADMSG;
        }
}

void task_collect_job(struct task *task, struct job *job)
{
    enum job_op op = job->header.op;

    if (task->kind == TASK_BATCH && op == JOB_MGM_DECRYPT)
        reject_forgeries(task, job);
    if (task->kind == TASK_PIECE && (op == JOB_MGM_ENCRYPT || op == JOB_MGM_DECRYPT)) {
        pthread_mutex_lock(task->lock);
        gost_job_collect(job, task->sum);
        pthread_mutex_unlock(task->lock);
    }
    gost_job_wipe(job);
}

static void post_news(struct task *task)
{
    if (task->mail && !task->news_posted)
        mail_post(task->mail, &task->news);
    task->news_posted = true;
}

void task_release(struct task *task)
{
    if (--task->holds == 0)
        post_news(task);
}

void task_end_plan(struct task *task)
{
    task->plan_complete = true;
    task->holds--;
    post_news(task);
}

void task_read_news(struct task *task)
{
    pthread_mutex_lock(task->lock);
    task->news_posted = false;
    task->planned = task->plan_complete;
    task->done = task->holds == 0;
    task->result = task->failure;
    pthread_mutex_unlock(task->lock);
    if (task->done)
        xor_bytes(task->stream.mgm.sum, task->stream.mgm.sum, task->sum, sizeof task->sum);
}

void task_give_to_workers(struct task *task, struct workers *workers, void (*step)(struct chore *), unsigned helpers)
{
    task->workers = workers;
    task->step.run = step;
    workers_add(workers, &task->step);
    if (helpers > 0)
        workers_rouse(workers, helpers);
}

void task_cancel(struct task *task)
{
    pthread_mutex_lock(task->lock);
    if (!task->failure && !task->plan_complete)
        task->failure = -ECANCELED;
    pthread_mutex_unlock(task->lock);
}

/* Cuts a task into jobs and takes in their results, whichever engine runs them. */
#include "daemon/engine/core.h"

#include "daemon/base/bytes.h"

#include <errno.h>

enum { KEY_CHANGES_PER_STEP = 1024 };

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

bool task_plan_job(struct task *task, struct job *job, size_t *ret_bytes)
{
    struct gost_sink sink = {
        .job = job,
        .in = task->in.host,
        .out = task->out.host,
        .run_bytes = task->run_bytes,
        .budget = task->job_bytes,
    };
    bool complete;

    gost_job_begin(job, &task->stream);
    if (task->kind == TASK_SKIP)
        complete = gost_stream_skip(&task->stream, task->offset, KEY_CHANGES_PER_STEP);
    else
        complete = task->kind == TASK_BATCH ? plan_batch(task, &sink) : gost_plan(&task->stream, &task->piece, &sink);
    *ret_bytes = task->job_bytes - sink.budget;
    return complete;
}

static void reject_forgeries(struct task *task, const struct job *job)
{
    for (const struct job_run *run = job->runs; run < job->runs + job->header.run_count; run++)
        if (run->forged) {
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
        pthread_mutex_lock(&task->engine->lock);
        gost_job_collect(job, task->sum);
        pthread_mutex_unlock(&task->engine->lock);
    }
    gost_job_wipe(job);
}

static void post_news(struct task *task)
{
    if (!task->news_posted)
        mail_post(&task->engine->mail, &task->news);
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

/* task.h - one request's work, as the engine runs it: cut into jobs, which are planned in order and run side by side.
 * Users take turns job by job, and so do each user's tasks, so a large one holds up no other. */
#pragma once

#include "daemon/engine/mail.h"
#include "daemon/engine/route.h"
#include "daemon/gost/digest.h"
#include "daemon/gost/plan.h"

struct engine;

struct buffer {
    uint8_t *host;
    uint64_t address; /* As the GPU sees it; 0 if it does not. */
    bool on_device;   /* Only the GPU reaches it. `host` then serves to reckon offsets, and for nothing else. */
};

static inline struct buffer buffer_on_device(uint64_t address)
{
    return (struct buffer){ (uint8_t *)(uintptr_t)address, address, true }; /* NOLINT(performance-no-int-to-ptr) */
}

static inline struct buffer buffer_at(struct buffer buffer, size_t offset)
{
    return (struct buffer){ buffer.host + offset, buffer.address ? buffer.address + offset : 0, buffer.on_device };
}

/* One whole message of a batch. Offsets count from the task's buffers, and have been checked. */
struct task_message {
    uint32_t in, in_size, out, aad, aad_size;
    bool nonce_is_aad;
    uint8_t iv[BLOCK_BYTES_MAX];
};

/* Bytes to copy or to zero, with offsets as a message's. */
struct task_move {
    uint32_t in, out, size;
};

/* The last two are for GPU memory, and have no stream. TASK_ZERO has its output as its input too. */
enum task_kind { TASK_PIECE, TASK_BATCH, TASK_SKIP, TASK_DIGEST, TASK_CALLS, TASK_COPY, TASK_ZERO };

/* How much of a task goes into one job. */
struct job_shape {
    size_t bytes, run_bytes;
    bool link_bound;
};

struct task {
    /* The caller zeroes the task and sets these. */
    enum task_kind kind;
    enum engine_kind wanted;
    struct gost_stream stream; /* Moves on with the plan. Its MGM sum gains what the task's jobs add. */
    struct buffer in, out;
    struct gost_piece piece;             /* TASK_PIECE: its part and size, checked. */
    struct gost_digest digest;           /* TASK_DIGEST, in place of the stream. It also has a piece. */
    uint64_t offset;                     /* TASK_SKIP. */
    const struct task_message *messages; /* TASK_BATCH: needed until planned. */
    size_t message_count;
    const struct task_move *moves; /* TASK_COPY and TASK_ZERO: needed until planned. */
    size_t move_count;
    void (*call)(struct task *task, size_t index); /* TASK_CALLS, which has no stream: once for each index below: */
    size_t call_count;
    int32_t *results;               /* For each message, the room for its output or an errno; then the outcome. */
    const void *client;             /* NULL for the daemon's own tasks, which are not counted. */
    uid_t owner;                    /* The client's user, by whom the engines are shared. */
    void (*on_news)(struct task *); /* One of the next two has been set. */

    /* For the caller to read. */
    bool planned; /* `stream`, but for its MGM sum, is final. */
    bool done;    /* The task is the caller's again. */
    int result;   /* Once done: 0, -EAGAIN if the GPU failed, or -ECANCELED. */
    struct route route;
    size_t size;      /* Of all its input. */
    bool on_the_spot; /* It ran within task_start(), so its news comes before the event loop next sleeps. */

    /* The engine's. */
    struct engine *engine;
    const struct gost_impl *cpu;
    struct mail *mail;                              /* For the news; with none, the caller looks for it. */
    struct workers *workers;                        /* Set if its jobs are planned there. */
    const struct company *company, *worker_company; /* Of its engine, and of the workers if it needs them. */
    struct chore step, news;
    uint64_t started_ns;
    unsigned sharers;              /* Its owner's tasks on the same engine when this one started, itself included. */
    bool alone;                    /* There seems to be no other client. */
    bool staged;                   /* The GPU would need its bytes copied. */
    bool laborious;                /* Its key chains or copies for the GPU are too long for the event thread. */
    struct job_shape usual, brief; /* The second, in company. */
    size_t next_message, next_move;

    pthread_mutex_t *lock; /* Over the rest. */
    unsigned holds;        /* One for the plan, and one for each job. */
    bool plan_complete, news_posted;
    int failure;
    uint8_t sum[BLOCK_BYTES_MAX];
};

static inline bool task_is_on_device(const struct task *task)
{
    return task->in.on_device || task->out.on_device;
}

static inline bool task_only_moves(const struct task *task)
{
    return task->kind == TASK_COPY || task->kind == TASK_ZERO;
}

/* Returns 0, or -EINVAL if these offsets from its buffers, on a side that is in GPU memory, do not suit a cipher. */
int task_check_alignment(const struct task *task, uint32_t in, uint32_t out, struct error *error);

/* Of a task that is done: whether it has worked on data. */
static inline bool task_has_served(const struct task *task)
{
    return task->result == 0 && task->kind != TASK_SKIP && task->kind != TASK_CALLS && !task_only_moves(task);
}

/* Plans no further. The task is done once the jobs already under way are. */
void task_cancel(struct task *task);

/* ---- For the engines: a task's jobs, on any thread ---- */

enum {
    ON_THE_SPOT_NS = 25000, /* Waking a worker and hearing back costs about this much, so shorter work stays put. */
    BRIEF_STEP_NS = 100000, /* About the longest that another user waits for a worker. */
};

/* Measures what the caller has set, and makes the task ready to be submitted. */
void task_prepare(struct task *task, pthread_mutex_t *lock, struct mail *mail);

/* Queues its first step, and wakes so many more workers for those that follow. */
void task_give_to_workers(struct task *task, struct workers *workers, void (*step)(struct chore *), unsigned helpers);

/* The serial work that comes on top of the bytes. */
double task_planning_ns(const struct task *task, enum engine_kind engine);

/* Plans the task's next job. Returns whether that completes the plan; `*ret_bytes` is the work planned. */
bool task_plan_job(struct task *task, struct job *job, size_t *ret_bytes);

/* Takes in the results of a job that has run, and wipes it. */
void task_collect_job(struct task *task, struct job *job);

/* With the lock held. Each posts the news when due; the task may be gone once the lock is released. */
void task_end_plan(struct task *task);
void task_release(struct task *task);

/* Once for each news: brings the caller's fields up to date. */
void task_read_news(struct task *task);

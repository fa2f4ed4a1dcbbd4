/* task.h - one request's work, as the engine runs it: cut into jobs, which are planned in order and run side by side.
 * Tasks take turns job by job, so a large one holds up no other. */
#pragma once

#include "daemon/engine/chore.h"
#include "daemon/engine/route.h"
#include "daemon/gost/plan.h"

struct engine;

struct buffer {
    uint8_t *host;
    uint64_t address; /* As the GPU sees it; 0 if it does not. */
};

/* One whole message of a batch. Offsets count from the task's buffers, and have been checked. */
struct task_message {
    uint32_t in, in_size, out, aad, aad_size;
    bool nonce_is_aad;
    uint8_t iv[BLOCK_BYTES_MAX];
};

enum task_kind { TASK_PIECE, TASK_BATCH, TASK_SKIP };

struct task {
    /* The caller zeroes the task and sets these. */
    enum task_kind kind;
    enum engine_kind wanted;
    struct gost_stream stream; /* Moves on with the plan. Its MGM sum gains what the task's jobs add. */
    struct buffer in, out;
    struct gost_piece piece;             /* TASK_PIECE: its part and size, checked. */
    uint64_t offset;                     /* TASK_SKIP. */
    const struct task_message *messages; /* TASK_BATCH: needed until planned. */
    size_t message_count;
    int32_t *results;               /* For each message, the room for its output or an errno; then the outcome. */
    const void *client;             /* NULL for the daemon's own tasks, which are not counted. */
    void (*on_news)(struct task *); /* One of the next two has been set. */

    /* For the caller to read. */
    bool planned; /* `stream`, but for its MGM sum, is final. */
    bool done;    /* The task is the caller's again. */
    int result;   /* Once done: 0, -EAGAIN if the GPU failed, or -ECANCELED. */
    struct route route;

    /* The engine's. Those after `holds` are under its lock. */
    struct engine *engine;
    struct chore step, news;
    struct route_key key;
    uint64_t started_ns;
    unsigned sharers; /* Tasks on the same engine when this one started, itself included. */
    size_t job_bytes, run_bytes, next_message;
    bool staged, plans_on_worker;
    unsigned holds; /* One for the plan, and one for each job. */
    bool plan_complete, news_posted;
    int failure;
    uint8_t sum[BLOCK_BYTES_MAX];
};

/* Returns 0, or refuses a task that insists on the GPU: -ENODEV, or -ENOTSUP for a serial mode. */
int task_check_engine(const struct engine *engine, const struct gost_stream *stream, enum engine_kind wanted,
                      struct error *error);

/* After that check. The news never comes from within this call. */
void task_start(struct engine *engine, struct task *task);

/* Plans no further. The task is done once the jobs already under way are. */
void task_cancel(struct task *task);

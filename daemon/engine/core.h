/* core.h - the engine's state, and what its files ask of each other. Not for use outside daemon/engine. */
#pragma once

#include "daemon/engine/cuda_thread.h"
#include "daemon/engine/engine.h"
#include "daemon/engine/stage.h"
#include "daemon/engine/workers.h"
#include "daemon/gost/known_answer.h"

enum { STAGES = 4, LONG_MESSAGE_BYTES = 4 * KNOWN_MESSAGE_BYTES };
_Static_assert(LONG_MESSAGE_BYTES > (int)RING_LONG_RUN_BYTES, "the self-test reaches the bit-sliced code");

/* The host's record of one of the ring's jobs. */
struct gpu_job {
    struct task *task;
    struct stage *stage;
    struct chore chore;
    unsigned index;
    size_t bytes;
    uint64_t pushed_at; /* By the feed's clock. */
};

/* Keeps the ring supplied, and collects its answers. */
struct feed {
    /* Under the engine's lock. */
    struct chore_queue waiting[2];                /* The steps of small tasks, and of the rest. */
    uint32_t free_jobs, pushed_jobs, free_stages; /* A bit for each. */
    size_t bytes_taken;
    bool closed;
    bool watched;      /* The event thread knows that jobs are out. */
    uint64_t clock_ns; /* Stands still while the GPU is not to blame for a wait. */
    uint64_t last_push_ns;

    struct gpu_job jobs[RING_JOBS];
    struct stage stages[STAGES];
    size_t window_bytes; /* Enough to keep the link busy; more would only delay small jobs. */
    sd_event_source *timer;
    uint64_t timer_due_ns, last_poll_ns, last_answer_ns;
};

struct self_test {
    struct task task;
    struct task_message message;
    int32_t result;
    struct buffer buffer; /* The GPU's input, then its output. */
    uint8_t plaintext[LONG_MESSAGE_BYTES], ciphertext[LONG_MESSAGE_BYTES + BLOCK_BYTES_MAX];
    size_t plaintext_size, ciphertext_size;
    unsigned next_case;
    bool running;
    uint64_t last_ns[2]; /* CPU, GPU. */
    uint64_t last_gpu_bytes, passed_on_gpu;
};

/* What the CUDA thread sets up. The event thread reads it only once that chore is done. */
struct device {
    struct chore opening;
    int result;
    struct error error;
    struct gpu_info info;
    struct ring_settings settings;
    struct ring ring;
    struct gpu_memory memory; /* The stages, then the self-test's buffer. */
};

struct engine_counts {
    uint64_t bytes, requests;
    unsigned running;
};

struct engine {
    sd_event *event;
    struct config_gpu config;
    size_t slot_size;
    const struct gost_impl *cpu;

    pthread_mutex_t lock; /* Taken before any other. */
    struct mail mail;
    struct workers workers;
    struct cuda_thread cuda;
    struct device device;
    struct feed feed;
    struct self_test self_test;
    struct router router;

    enum gpu_state gpu_state;
    struct error gpu_reason; /* Why it is not active. */
    char summary[ERROR_TEXT_MAX + 128];
    bool opened, zero_copy, benchmarking;
    struct chore cuda_error;
    sd_event_source *chore_timer;
    void (*on_gpu_failure)(void *context);
    void *gpu_failure_context;

    struct engine_counts counts[2]; /* CPU, GPU. */
    const void *last_client;
    uint64_t busy_ns, busy_since_ns, last_end_ns, linger_until_ns;
};

/* ---- jobs.c: a task's jobs, on any thread and for either engine ---- */

/* Plans the task's next job. Returns whether that completes the plan; `*ret_bytes` is the work planned. */
bool task_plan_job(struct task *task, struct job *job, size_t *ret_bytes);

/* Takes in the results of a job that has run, and wipes it. */
void task_collect_job(struct task *task, struct job *job);

/* With the lock held. Each sends the caller its news when due; the task may be gone once the lock is released. */
void task_end_plan(struct task *task);
void task_release(struct task *task);

/* ---- feed.c ---- */

int feed_open(struct engine *engine);
void feed_add(struct engine *engine, struct task *task);

/* Collects finished jobs. Returns whether more are expected so soon that the event thread should not sleep. */
bool feed_poll(struct engine *engine);

/* Fails every task that waits for the GPU or runs there. */
void feed_close(struct engine *engine);

/* ---- device.c ---- */

/* Opens the GPU and sets gpu_state, turning the event loop meanwhile. */
int device_open(struct engine *engine);

/* ---- self_test.c ---- */

enum { SELF_TEST_BYTES = 2 * (LONG_MESSAGE_BYTES + 128) };

/* Every case on the CPU, which also measures it for the router. */
int self_test_cpu(struct engine *engine, struct error *error);

/* Every case on the GPU, turning the event loop meanwhile. A wrong answer fails the GPU. */
int self_test_gpu(struct engine *engine);

/* After a client's task: now and then, the next case on the engines in use. */
void self_test_if_due(struct engine *engine, enum engine_kind used, uint64_t now);

/* engine.h - where work runs: the CPU's workers, the GPU, and the choice between them.
 *
 * Everything here is called on the event thread, and every callback comes there, unless a comment says otherwise. */
#pragma once

#include "cuda/ring.h"
#include "daemon/base/error.h"
#include "daemon/config/config.h"
#include "daemon/gost/algorithm.h"
#include "daemon/protocol/records.h"

#include <systemd/sd-event.h>

struct engine;

enum gpu_state {
    GPU_OFF,    /* By configuration or build. */
    GPU_ABSENT, /* It could not be opened. */
    GPU_ACTIVE,
    GPU_FAILED, /* It has left the data path, until a restart. */
};

/* Starts the threads, opens the GPU, and passes the known answers on every engine. Fails without a GPU only in
 * `mode: required`. */
int engine_new(struct engine **ret, sd_event *event, const struct config *config, struct error *error);

/* Returns even if the CUDA thread hangs. */
void engine_free(struct engine *engine);

const struct gost_impl *engine_cpu(const struct engine *engine);
enum gpu_state engine_gpu_state(const struct engine *engine);

/* NULL unless the GPU is active. They stay valid as long as the engine. */
const struct gpu_info *engine_gpu_info(const struct engine *engine);
const struct ring_settings *engine_ring_settings(const struct engine *engine);

/* One line that names the engines in use, and why the GPU is not. */
const char *engine_summary(const struct engine *engine);

/* Takes the GPU out of the data path, loudly. */
void engine_fail_gpu(struct engine *engine, const char *reason);

/* Calls back after the GPU has failed. */
void engine_on_gpu_failure(struct engine *engine, void (*callback)(void *context), void *context);

/* Blocking work that is kept off the event thread. It belongs to the engine from the call until done(). */
struct chore {
    void (*run)(struct chore *chore); /* On another thread. */
    void (*done)(struct chore *chore);
    /* How long run() may hold the CUDA thread before the GPU counts as failed. */
    uint64_t deadline_ns;
    /* Set for done() when the GPU failed first. run() was not called, or has not returned and may yet touch its
     * memory; so such a chore is never reused or freed. */
    bool abandoned;
    struct chore *next;
};

void engine_run_on_worker(struct engine *engine, struct chore *chore);

/* With the resident kernel parked. The GPU must be active. */
void engine_run_on_cuda_thread(struct engine *engine, struct chore *chore);

/* While a benchmark round runs, requests that may go to the CPU do. */
void engine_set_benchmarking(struct engine *engine, bool benchmarking);

/* The time, since the start, during which some client's request was in progress. */
uint64_t engine_busy_ns(const struct engine *engine);

/* What a benchmark round found, for routing. Zero stands for a figure that was not measured. */
struct engine_speeds {
    double cpu_bytes_per_second[JOB_CIPHERS]; /* Of one core, in a counter mode. */
    double link_bytes_per_second;             /* Each way, both ways at once. */
    double gpu_latency_ns;                    /* Of a small request on a running kernel. */
};

void engine_learn_speeds(struct engine *engine, const struct engine_speeds *speeds);

/* The "engine" and "route" records of the status query. */
void engine_describe(const struct engine *engine, struct records *records);

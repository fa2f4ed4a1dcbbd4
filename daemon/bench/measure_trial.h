/* measure_trial.h - one measurement in progress: its buffers, its deadline and its samples.
 *
 * Each kind of path is a function over a trial. Functions return 0 or one of measure.h's errors, with the sentence
 * written; the trial releases whatever they leave behind. */
#pragma once

#include "cuda/probe.h"
#include "daemon/bench/measure.h"

#include <errno.h>

enum buffer_kind {
    BUFFER_DEVICE = PROBE_DEVICE,
    BUFFER_PINNED = PROBE_PINNED,
    BUFFER_WRITE_COMBINED = PROBE_WRITE_COMBINED,
    BUFFER_MANAGED = PROBE_MANAGED,
    BUFFER_PAGEABLE,
    BUFFER_MEMFD, /* Pinned if the trial uses the GPU. */
};

struct buffer {
    enum buffer_kind kind;
    size_t size;
    struct gpu_memory at; /* Zero for the side that cannot reach it. */
};

enum { TRIAL_BUFFERS_MAX = 6 };

struct trial {
    const struct measure_context *context;
    const struct config_path *path;
    struct error *error;
    struct measurement result;
    uint64_t deadline; /* As now_ns() tells time. */
    uint32_t seed;     /* New for each trial, so that nothing left in memory can pass for its output. */

    struct probe *probe;  /* NULL on the CPU alone. */
    struct ring ring;     /* Of a service path. */
    struct buffer window; /* Pinned. Reports and the contents of device memory pass through it. */
    struct buffer buffers[TRIAL_BUFFERS_MAX];
    size_t buffer_count;
    uint64_t memory_left;
};

int measure_copy(struct trial *trial);
int measure_access(struct trial *trial);
int measure_transpose(struct trial *trial);
int measure_cipher(struct trial *trial);
int measure_latency(struct trial *trial);
int measure_service(struct trial *trial);

/* measure_trial.c */

/* After such a result the GPU is not waited for again. */
static inline bool gpu_is_lost(int result)
{
    return result == -ETIMEDOUT || result == -EIO;
}

/* Passes on the result of a call into cuda/, and takes its sentence if it failed. */
int trial_check(struct trial *trial, int gpu_result);

/* -ETIME once the deadline has passed. */
int trial_check_time(struct trial *trial);

/* One turn of a loop that has polled the GPU since `start`: -ETIMEDOUT once it counts as hung. */
int trial_keep_polling(struct trial *trial, uint64_t start);

/* Takes the result of a call that queues work, and waits for all that is queued. */
int trial_wait(struct trial *trial, int gpu_result);

/* Takes one sample, in the path's unit. */
typedef int sampler(struct trial *trial, void *state, double *ret);

/* Warms up, takes the path's samples or as many as the deadline allows, and fills in trial->result. */
int trial_repeat(struct trial *trial, sampler *sample, void *state);

/* The same for work that `queue` hands to the GPU, which times it. `queue` returns as the calls of cuda/ do. */
int trial_repeat_on_gpu(struct trial *trial, int (*queue)(struct probe *probe, const void *state), const void *state,
                        size_t bytes);

/* Sorts the samples, and sets all of `ret` but its GPU time. */
void summarize_samples(double *samples, unsigned count, struct measurement *ret);

static inline double rate_since(uint64_t start, size_t bytes)
{
    return (double)bytes * (double)SECOND / (double)(now_ns() - start + 1);
}

/* measure_buffer.c */

/* Counts memory against max_memory. */
int trial_reserve(struct trial *trial, uint64_t size);

int trial_allocate(struct trial *trial, enum buffer_kind kind, size_t size, struct buffer *ret);

/* Frees every buffer, and returns as the calls of cuda/ do. */
int trial_free_buffers(struct trial *trial);

/* What a buffer should hold, made a piece at a time so that no second copy is needed. */
struct content {
    /* The offset is a multiple of 4 KiB, and the size whole words. */
    void (*make)(const struct content *content, uint32_t *words, size_t offset, size_t size);
};

/* Words that look random and all differ. If `rows` is set: that matrix of them, column after column. */
struct pattern {
    struct content content;
    uint32_t seed, rows, columns;
};

struct pattern pattern_from(uint32_t seed);

/* The bytes of an existing array. */
struct image {
    struct content content;
    const uint8_t *bytes;
};

struct image image_of(const void *bytes);

int buffer_fill(struct trial *trial, const struct buffer *buffer, const struct content *content);

/* -EBADMSG, with the offset of the first wrong byte. */
int buffer_verify(struct trial *trial, const struct buffer *buffer, const struct content *content);

/* Allocates and fills. */
int trial_input(struct trial *trial, enum buffer_kind kind, size_t size, const struct content *content,
                struct buffer *ret);

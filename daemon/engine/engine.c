/* The engine's life: its start, the loss of the GPU, and its end. */
#include "daemon/engine/core.h"

#include "daemon/base/clock.h"
#include "daemon/base/events.h"
#include "daemon/base/log.h"
#include "daemon/base/macros.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

/* What the router assumes until the first benchmark round. */
#define GUESSED_GPU_LATENCY_NS 8000.0
#define GUESSED_GPU_BYTES_PER_NS_PER_SM 0.5

static void summarise(struct engine *engine)
{
    const char *cpu = engine->cpu->name;
    unsigned workers = engine->workers.count;

    if (engine->gpu_state == GPU_ACTIVE)
        snprintf(engine->summary, sizeof engine->summary,
                 "Serving on the GPU (%s, %u SMs, %s) and the CPU (%s, %u workers)", engine->device.info.name,
                 engine->device.settings.sms, engine->zero_copy ? "zero-copy" : "copying through pinned buffers", cpu,
                 workers);
    else
        snprintf(engine->summary, sizeof engine->summary, "Serving on the CPU (%s, %u workers); %s: %s", cpu, workers,
                 engine->gpu_state == GPU_FAILED ? "the GPU failed" : "no GPU", engine->gpu_reason.text);
}

void engine_fail_gpu(struct engine *engine, const char *reason)
{
    if (engine->gpu_state == GPU_FAILED || engine->gpu_state == GPU_OFF)
        return;
    engine->gpu_state = GPU_FAILED;
    error_set(&engine->gpu_reason, "%s", reason);
    summarise(engine);
    log_event(LOG_ERR, EVENT_GPU_FAILED, NULL, "The GPU failed and is out of service: %s", reason);
    cuda_thread_stop(&engine->cuda);
    feed_close(engine);
    if (engine->on_gpu_failure)
        engine->on_gpu_failure(engine->gpu_failure_context);
}

static void on_cuda_error(struct chore *chore)
{
    struct engine *engine = CONTAINER_OF(chore, struct engine, cuda_error);
    engine_fail_gpu(engine, engine->cuda.error.text);
}

/* A chore first waits for the kernel to park, which may take as long as a job. */
static void watch_chores(struct engine *engine)
{
    uint64_t due_ns = cuda_thread_activity(&engine->cuda).chore_due_ns, now = now_ns();

    if (due_ns == NEVER)
        return;
    if (now > due_ns && now - due_ns > engine->config.deadline_ns) {
        engine_fail_gpu(engine, "a CUDA call did not return in time");
        return;
    }
    sd_event_source_set_time(engine->chore_timer, (now + 100 * MILLISECOND) / MICROSECOND);
    sd_event_source_set_enabled(engine->chore_timer, SD_EVENT_ONESHOT);
}

static int on_chore_timer(sd_event_source *source, uint64_t usec, void *engine)
{
    (void)source, (void)usec;
    watch_chores(engine);
    return 0;
}

void engine_run_on_cuda_thread(struct engine *engine, struct chore *chore)
{
    cuda_thread_add(&engine->cuda, chore);
    watch_chores(engine);
}

void engine_run_on_worker(struct engine *engine, struct chore *chore)
{
    workers_add(&engine->workers, chore);
}

int engine_turn(struct engine *engine)
{
    bool busy = feed_poll(engine);

    busy |= mail_deliver(&engine->mail);
    busy |= now_ns() < engine->linger_until_ns;
    if (sd_event_get_state(engine->event) == SD_EVENT_FINISHED)
        return -ESTALE;
    return sd_event_run(engine->event, busy ? 0 : UINT64_MAX);
}

static int start_gpu(struct engine *engine)
{
    engine->cuda_error.done = on_cuda_error;
    int r = sd_event_add_time(engine->event, &engine->chore_timer, CLOCK_MONOTONIC, UINT64_MAX,
                              10 * MILLISECOND / MICROSECOND, on_chore_timer, engine);
    if (r >= 0)
        r = cuda_thread_start(&engine->cuda, &engine->mail, &engine->cuda_error);
    if (r >= 0)
        r = device_open(engine);
    if (r < 0 || engine->gpu_state != GPU_ACTIVE)
        return r;

    engine->router.gpu_latency_ns = GUESSED_GPU_LATENCY_NS;
    engine->router.gpu_ns_per_byte = 1 / (GUESSED_GPU_BYTES_PER_NS_PER_SM * engine->device.settings.sms);
    return self_test_gpu(engine);
}

int engine_check_mode(const struct engine *engine, struct error *error)
{
    if (engine->config.mode == GPU_MODE_REQUIRED && engine->gpu_state != GPU_ACTIVE)
        return fail(error, ENODEV, "gpu.mode is required, but there is no GPU: %s", engine->gpu_reason.text);
    return 0;
}

static int start(struct engine *engine, const struct config *config, struct error *error)
{
    int r = mail_open(&engine->mail, engine->event);
    if (r >= 0)
        r = workers_start(&engine->workers, config->cpu.workers, &engine->mail);
    if (r < 0)
        return errno = -r, fail(error, -r, "cannot start the workers: %m");
    engine->router.cores = engine->workers.count;

    r = self_test_cpu(engine, error);
    if (r < 0)
        return r;
    error_set(&engine->gpu_reason, "gpu.mode is off");
    r = config->gpu.mode == GPU_MODE_OFF ? 0 : start_gpu(engine);
    if (r < 0)
        return errno = -r, fail(error, -r, "cannot start the GPU's thread: %m");
    summarise(engine);
    return engine_check_mode(engine, error);
}

static const struct gost_impl *chosen_cpu(const struct config *config)
{
    return gost_impl_find(*config->cpu.implementation ? config->cpu.implementation : NULL);
}

int engine_check_config(const struct config *config, struct error *error)
{
    if (chosen_cpu(config))
        return 0;
    error_set(error, "cpu.implementation: \"%s\" is not one that this CPU can run; expected auto",
              config->cpu.implementation);
    for (size_t i = 0; i < gost_impl_count; i++)
        if (gost_impls[i].usable())
            error_set(error, "%s, %s", error->text, gost_impls[i].name);
    return -EINVAL;
}

int engine_new(struct engine **ret, sd_event *event, const struct config *config, struct error *error)
{
    int r = engine_check_config(config, error);
    if (r < 0)
        return r;

    struct engine *engine = calloc(1, sizeof *engine);
    if (!engine)
        return fail(error, ENOMEM, "out of memory");
    engine->event = event;
    engine->config = config->gpu;
    engine->slot_size = config->pool.slot_size;
    engine->cpu = chosen_cpu(config);
    pthread_mutex_init(&engine->lock, NULL);

    *ret = engine;
    return start(engine, config, error);
}

/* The ring and the pinned memory go with the process: freeing them could hang on a GPU that has failed. */
bool engine_free(struct engine *engine)
{
    if (!engine)
        return true;
    workers_stop(&engine->workers);
    if (engine->cuda.started)
        cuda_thread_stop(&engine->cuda);
    feed_close(engine); /* A stop that ran out of time may have left keys in the ring. */
    sd_event_source_unref(engine->feed.timer);
    sd_event_source_unref(engine->chore_timer);
    mail_close(&engine->mail);
    if (engine->gpu_state == GPU_FAILED || !cuda_thread_join(&engine->cuda))
        return false;
    free(engine);
    return true;
}

const struct gost_impl *engine_cpu(const struct engine *engine)
{
    return engine->cpu;
}

enum gpu_state engine_gpu_state(const struct engine *engine)
{
    return engine->gpu_state;
}

const struct gpu_info *engine_gpu_info(const struct engine *engine)
{
    return engine->gpu_state == GPU_ACTIVE ? &engine->device.info : NULL;
}

const struct ring_settings *engine_ring_settings(const struct engine *engine)
{
    return engine->gpu_state == GPU_ACTIVE ? &engine->device.settings : NULL;
}

const char *engine_summary(const struct engine *engine)
{
    return engine->summary;
}

void engine_on_gpu_failure(struct engine *engine, void (*callback)(void *context), void *context)
{
    engine->on_gpu_failure = callback;
    engine->gpu_failure_context = context;
}

void engine_set_zero_copy(struct engine *engine, bool zero_copy)
{
    engine->zero_copy = zero_copy;
    summarise(engine);
}

void engine_set_benchmarking(struct engine *engine, bool benchmarking)
{
    engine->benchmarking = benchmarking;
}

bool engine_is_benchmarking(const struct engine *engine)
{
    return engine->benchmarking;
}

uint64_t engine_busy_ns(const struct engine *engine)
{
    bool busy = engine->counts[0].running || engine->counts[1].running;
    return engine->busy_ns + (busy ? now_ns() - engine->busy_since_ns : 0);
}

void engine_learn_speeds(struct engine *engine, const struct engine_speeds *speeds)
{
    static const char *const counter_modes[JOB_CIPHERS] = { "gost89-cnt", "magma-ctr", "kuznyechik-ctr" };
    struct router *router = &engine->router;

    for (size_t cipher = 0; cipher < JOB_CIPHERS; cipher++)
        if (speeds->cpu_bytes_per_second[cipher] > 0)
            route_rescale_cpu(router, gost_algorithm_find(counter_modes[cipher]),
                              SECOND / speeds->cpu_bytes_per_second[cipher]);
    if (speeds->link_bytes_per_second > 0)
        router->gpu_ns_per_byte = MAX(SECOND / speeds->link_bytes_per_second,
                                      1 / (GUESSED_GPU_BYTES_PER_NS_PER_SM * engine->device.settings.sms));
    if (speeds->gpu_latency_ns > 0)
        router->gpu_latency_ns = speeds->gpu_latency_ns;
}

/* The engine's records in the status query. */
#include "daemon/engine/core.h"

#include <inttypes.h>

static void begin_engine(struct records *records, const char *name, const char *state,
                         const struct engine_counts *counts)
{
    records_begin(records, "engine");
    records_add(records, "name", "%s", name);
    records_add(records, "state", "%s", state);
    records_add(records, "bytes", "%" PRIu64, counts->bytes);
    records_add(records, "requests", "%" PRIu64, counts->requests);
}

static void describe_gpu(struct engine *engine, struct records *records)
{
    static const char *const states[] = { "off", "absent", "active", "failed" };

    begin_engine(records, "gpu", states[engine->gpu_state], &engine->counts[1]);
    if (engine->gpu_state == GPU_ACTIVE) {
        struct cuda_activity activity = cuda_thread_activity(&engine->cuda);
        records_add(records, "device", "%s", engine->device.info.name);
        records_add(records, "sms", "%u", engine->device.settings.sms);
        records_add(records, "clock_khz", "%u", engine->device.info.peak_clock_khz);
        records_add(records, "shared_memory", "%u", engine->device.settings.shared_bytes);
        records_add(records, "kernel", "%s", activity.kernel_running ? "running" : "parked");
        records_add(records, "launches", "%" PRIu64, activity.launches);
        records_add_flag(records, "zero_copy", engine->zero_copy);
        records_add(records, "self_tests", "%" PRIu64, engine->self_test.passed_on_gpu);
    } else {
        records_add(records, "reason", "%s", engine->gpu_reason.text);
    }
    records_end(records);
}

static void describe_route(const struct engine *engine, const struct gost_algorithm *algorithm, bool decrypt,
                           struct records *records)
{
    bool active = engine->gpu_state == GPU_ACTIVE;
    size_t crossover = active ? route_crossover(&engine->router, algorithm, decrypt, engine->slot_size) : 0;

    records_begin(records, "route");
    records_add(records, "algorithm", "%s", algorithm->name);
    records_add(records, "direction", "%s", decrypt ? "decrypt" : "encrypt");
    if (crossover)
        records_add(records, "gpu_from", "%zu", crossover);
    else
        records_add(records, "gpu_from", "never");
    records_end(records);
}

void engine_describe(struct engine *engine, struct records *records)
{
    begin_engine(records, "cpu", "active", &engine->counts[0]);
    records_add(records, "device", "%s", engine->cpu->name);
    records_add(records, "workers", "%u", engine->workers.count);
    records_add_flag(records, "constant_time", engine->cpu->constant_time);
    records_end(records);
    describe_gpu(engine, records);

    for (size_t i = 0; i < 2 * GOST_ALGORITHMS; i++)
        if (gost_is_parallel(&gost_algorithms[i / 2], i % 2))
            describe_route(engine, &gost_algorithms[i / 2], i % 2, records);
}

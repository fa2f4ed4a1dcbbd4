/* queries.c - the benchmark's part of the status, and the history. docs/health.md lists the fields. */
#include "daemon/bench/state.h"

#include "daemon/base/clock.h"
#include "daemon/base/macros.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char *state_name(const struct bench *bench)
{
    if (bench->phase == PHASE_RUNNING &&
        (bench->on_request || bench->round.current > 0 || !bench->schedule.deferred_by))
        return "running";
    if (bench->schedule.deferred_by)
        return "deferred";
    return bench->schedule.due_ns == NEVER ? "off" : "waiting";
}

void bench_describe(struct bench *bench, struct records *records)
{
    const struct schedule *schedule = &bench->schedule;
    uint64_t now = now_ns();

    records_begin(records, "benchmark");
    records_add(records, "state", "%s", state_name(bench));
    records_add(records, "rounds", "%" PRIu64, bench->rounds);
    if (schedule->due_ns != NEVER) {
        records_add(records, "interval_seconds", "%.10g", (double)schedule->interval_ns / SECOND);
        records_add(records, "next_seconds", "%" PRIu64, (MAX(schedule->attempt_ns, now) - now) / SECOND);
    }
    if (schedule->deferred_by) {
        records_add(records, "deferred_seconds", "%" PRIu64, (now - schedule->due_ns) / SECOND);
        records_add(records, "reason", "%s", schedule->deferred_by);
    }
    records_end(records);

    for (size_t i = 0; i < bench->config.path_count; i++)
        result_describe(&bench->latest[i], records);
}

static void describe_series(const struct history *history, const struct series *series, struct records *records)
{
    records_begin(records, "series");
    records_add(records, "id", "%td", series - history->series);
    records_add(records, "name", "%s", series->name);
    records_add(records, "power_mode", "%s", series->power_mode);
    records_add(records, "unit", "%s", unit_name(series->unit));
    if (series->standing.baseline > 0)
        add_figure(records, "baseline", series->standing.baseline);
    records_end(records);
}

static void describe_sample(const struct sample *sample, struct records *records)
{
    records_begin(records, "sample");
    records_add(records, "time", "%" PRIu32, sample->time);
    records_add(records, "verdict", "%s", verdict_name(sample->verdict));
    if (sample->verdict != VERDICT_FAILED)
        add_figure(records, "value", sample->figure);
    records_end(records);
}

/* Whether the path has since been redefined, or has moved to another device. */
static bool is_superseded(const struct history *history, const struct series *series)
{
    for (const struct series *other = history->series; other < history->series + history->count; other++)
        if (other->last_use > series->last_use && other->fingerprint != series->fingerprint &&
            strcmp(other->name, series->name) == 0)
            return true;
    return false;
}

static void list_series(const struct bench *bench, struct records *records)
{
    const struct history *history = &bench->history;

    for (size_t i = 0; i < bench->config.path_count; i++)
        for (const struct series *series = history->series; series < history->series + history->count; series++)
            if (strcmp(series->name, bench->config.paths[i].name) == 0 && series->sample_count &&
                !is_superseded(history, series))
                describe_series(history, series, records);
}

int bench_history(struct bench *bench, const char *const *arguments, struct records *records, struct error *error)
{
    if (!arguments || !arguments[0]) {
        list_series(bench, records);
        return 0;
    }

    char *end;
    unsigned long id = strtoul(arguments[0], &end, 10);
    if (arguments[1] || end == arguments[0] || *end || id >= bench->history.count)
        return fail(error, EINVAL, "the history takes no argument, or the id of one series");

    const struct series *series = &bench->history.series[id];
    describe_series(&bench->history, series, records);
    for (size_t i = 0; i < series->sample_count; i++)
        describe_sample(&series->samples[i], records);
    return 0;
}

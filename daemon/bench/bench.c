#include "daemon/bench/bench.h"

#include "daemon/base/clock.h"
#include "daemon/base/macros.h"
#include "daemon/bench/journal.h"
#include "daemon/bench/state.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* ---- The timer: every round starts from it ---- */

static void wake_at(struct bench *bench, uint64_t time_ns)
{
    sd_event_source_set_time(bench->timer, time_ns / MICROSECOND + 1);
    sd_event_source_set_enabled(bench->timer, time_ns == NEVER ? SD_EVENT_OFF : SD_EVENT_ONESHOT);
}

static void wait_for_next_round(struct bench *bench)
{
    uint64_t attempt_ns = bench->schedule.attempt_ns, watch_ns = schedule_watch_ns(&bench->schedule);

    bench->phase = PHASE_WAITING;
    wake_at(bench, bench->waiters ? 0 : attempt_ns == NEVER ? NEVER : attempt_ns - MIN(watch_ns, attempt_ns));
}

static bool is_between_rounds(const struct bench *bench)
{
    return bench->phase == PHASE_WAITING || bench->phase == PHASE_WATCHING;
}

/* ---- The end of a round ---- */

static void answer(const struct round *round, struct bench_waiter *waiter)
{
    for (size_t i = 0; i < round->config.path_count; i++)
        if (waiter->wanted[i])
            result_describe(&round->results[i], waiter->records);
    summary_describe(&round->summary, waiter->records);
    waiter->done(waiter);
}

static void save_history(struct chore *chore)
{
    struct bench *bench = CONTAINER_OF(chore, struct bench, save);
    history_file_save(&bench->file, &bench->history);
}

static void on_saved(struct chore *chore)
{
    struct bench *bench = CONTAINER_OF(chore, struct bench, save);

    /* They were first in the queue. Each done() may add to it, or take from it. */
    while (bench->waiters && bench->waiters->in_round) {
        struct bench_waiter *waiter = bench->waiters;
        bench->waiters = waiter->next;
        answer(&bench->round, waiter);
    }
    wait_for_next_round(bench);
}

/* Results outlive a reload as long as their path's name and definition do. */
static void keep_results(struct bench *bench, const struct result *results, size_t count)
{
    for (const struct result *result = results; result < results + count; result++)
        for (struct result *latest = bench->latest; latest < bench->latest + bench->config.path_count; latest++)
            if (result->verdict != VERDICT_PENDING && strcmp(result->path.name, latest->path.name) == 0 &&
                path_fingerprint(&result->path, "") == path_fingerprint(&latest->path, ""))
                *latest = *result;
}

static void on_round_done(struct round *round)
{
    struct bench *bench = CONTAINER_OF(round, struct bench, round);

    if (!bench->on_request && round->current == 0) { /* It gave way. */
        wait_for_next_round(bench);
        return;
    }
    bench->rounds++;
    if (!bench->on_request)
        schedule_round_ended(&bench->schedule, now_ns());
    keep_results(bench, round->results, round->config.path_count);

    struct engine_speeds speeds = speeds_for_routing(bench->latest, bench->config.path_count);
    engine_learn_speeds(bench->engine, &speeds);

    bench->phase = PHASE_SAVING;
    bench->save = (struct chore){ .run = save_history, .done = on_saved };
    engine_run_on_worker(bench->engine, &bench->save);
}

/* ---- The start of a round ---- */

static bool gives_way(struct round *round)
{
    struct bench *bench = CONTAINER_OF(round, struct bench, round);
    bool was_deferred = bench->schedule.deferred_by;

    if (bench->on_request || !schedule_defer(&bench->schedule, round->contention, now_ns()))
        return false;
    if (!was_deferred)
        journal_deferral(round->contention, bench->schedule.max_defer_ns);
    return true;
}

static void start_round(struct bench *bench)
{
    struct round *round = &bench->round;

    bench->phase = PHASE_RUNNING;
    bench->on_request = bench->waiters;
    *round = (struct round){
        .engine = bench->engine,
        .history = &bench->history,
        .config = bench->config,
        .contention = !bench->on_request && load_is_high_since(bench->engine, bench->mark) ? CAUSE_CLIENTS : NULL,
        .gives_way = gives_way,
        .done = on_round_done,
    };
    memset(round->wanted, !bench->on_request, sizeof round->wanted);
    for (struct bench_waiter *waiter = bench->waiters; waiter; waiter = waiter->next) {
        waiter->in_round = true;
        for (size_t i = 0; i < CONFIG_PATHS_MAX; i++)
            round->wanted[i] |= waiter->wanted[i];
    }
    round_start(round);
}

static int on_timer(sd_event_source *source, uint64_t usec, void *context)
{
    struct bench *bench = context;

    (void)source, (void)usec;
    if (bench->waiters || bench->phase == PHASE_WATCHING) {
        start_round(bench);
    } else {
        bench->phase = PHASE_WATCHING;
        bench->mark = load_mark_now(bench->engine);
        wake_at(bench, bench->mark.time_ns + schedule_watch_ns(&bench->schedule));
    }
    return 0;
}

/* ---- Rounds on request ---- */

/* NAME also stands for each NAME/SIZE. */
static bool is_named(const struct config_path *path, const char *name)
{
    size_t length = strlen(name);
    return strncmp(path->name, name, length) == 0 && (path->name[length] == '\0' || path->name[length] == '/');
}

int bench_run_now(struct bench *bench, const char *const *names, struct bench_waiter *waiter, struct error *error)
{
    memset(waiter->wanted, !names || !*names, sizeof waiter->wanted);
    for (; names && *names; names++) {
        bool known = false;
        for (size_t i = 0; i < bench->config.path_count; i++)
            if (is_named(&bench->config.paths[i], *names))
                known = waiter->wanted[i] = true;
        if (!known)
            return fail(error, EINVAL, "no path is named '%.100s'; `gostctl status --json` lists them", *names);
    }

    struct bench_waiter **end = &bench->waiters;
    while (*end)
        end = &(*end)->next;
    waiter->in_round = false;
    waiter->next = NULL;
    *end = waiter;
    if (is_between_rounds(bench))
        wait_for_next_round(bench);
    return 0;
}

void bench_cancel_wait(struct bench *bench, struct bench_waiter *waiter)
{
    for (struct bench_waiter **link = &bench->waiters; *link; link = &(*link)->next)
        if (*link == waiter) {
            *link = waiter->next;
            if (is_between_rounds(bench))
                wait_for_next_round(bench);
            return;
        }
}

/* ---- Configuration ---- */

static int check_path(const struct config_path *path, struct error *error)
{
    enum measure_unit unit = measure_unit_of(path);

    if (path->kind == PATH_SERVICE && !gost_algorithm_find(path->service.algorithm))
        return fail(error, EINVAL, "algorithm: expected one that `gostctl algorithms` lists; found '%s'",
                    path->service.algorithm);
    if (path->floor_bytes_per_second && unit != MEASURE_BYTES_PER_SECOND)
        return fail(error, EINVAL, "floor: expected none, as '%s' measures no rate; a time takes a ceiling",
                    path->name);
    if (path->ceiling_ns && unit != MEASURE_NANOSECONDS)
        return fail(error, EINVAL, "ceiling: expected none, as '%s' measures no time; a rate takes a floor",
                    path->name);
    return 0;
}

int bench_check_config(const struct config *config, struct error *error)
{
    for (size_t i = 0; i < config->benchmark.path_count; i++)
        if (check_path(&config->benchmark.paths[i], error) < 0)
            return fail(error, EINVAL, "%s:%u: benchmark.paths.%s", config->file, config->benchmark.paths[i].line,
                        error->text);
    return 0;
}

/* A waiter that is still queued wants the same names in the new list. */
static void carry_over(struct bench_waiter *waiter, const struct config_benchmark *from,
                       const struct config_benchmark *to)
{
    bool wanted[CONFIG_PATHS_MAX] = { false };

    for (size_t i = 0; i < from->path_count; i++)
        for (size_t j = 0; j < to->path_count; j++)
            wanted[j] |= waiter->wanted[i] && strcmp(from->paths[i].name, to->paths[j].name) == 0;
    memcpy(waiter->wanted, wanted, sizeof wanted);
}

void bench_reconfigure(struct bench *bench, const struct config *config)
{
    struct result earlier[CONFIG_PATHS_MAX];
    size_t earlier_count = bench->config.path_count;

    for (struct bench_waiter *waiter = bench->waiters; waiter; waiter = waiter->next)
        if (!waiter->in_round)
            carry_over(waiter, &bench->config, &config->benchmark);

    memcpy(earlier, bench->latest, sizeof earlier);
    bench->config = config->benchmark;
    for (size_t i = 0; i < bench->config.path_count; i++)
        bench->latest[i] = (struct result){ .path = bench->config.paths[i] };
    keep_results(bench, earlier, earlier_count);

    schedule_configure(&bench->schedule, &bench->config, now_ns());
    if (is_between_rounds(bench))
        wait_for_next_round(bench);
}

int bench_new(struct bench **ret, sd_event *event, struct engine *engine, const struct config *config,
              struct error *error)
{
    int r = bench_check_config(config, error);
    if (r < 0)
        return r;

    struct bench *bench = calloc(1, sizeof *bench);
    r = bench ? sd_event_add_time(event, &bench->timer, CLOCK_MONOTONIC, UINT64_MAX, 1000, on_timer, bench) : -ENOMEM;
    if (r < 0) {
        free(bench);
        return fail(error, -r, "cannot start the benchmark: %s", strerror(-r));
    }
    bench->engine = engine;
    bench->schedule.since_ns = now_ns();
    history_file_load(&bench->file, config->state_dir, &bench->history);
    bench_reconfigure(bench, config);
    *ret = bench;
    return 0;
}

void bench_free(struct bench *bench)
{
    if (bench)
        sd_event_source_unref(bench->timer);
    free(bench);
}

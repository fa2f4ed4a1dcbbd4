#include "daemon/health/verdict.h"

#include "daemon/base/macros.h"
#include "daemon/health/conditions.h"
#include "daemon/measure/samples.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Speeds as shares of the baseline's. The gap between the first two keeps a borderline path from flapping. */
#define LOW_BELOW 0.75
#define RECOVERED_FROM 0.85
#define IMPROVED_FROM 1.1

/* How many times slower others on the host's cores and memory may make a path. The first still shows one that has
 * halved. The second is for work on the CPU, against a baseline that had the host to itself. */
#define CROWD_SLOWS_BY 1.4
#define NEW_CROWD_SLOWS_CPU_BY 3

#define BUSY_LINK_BYTES_PER_SECOND 1e9

#define CAUSE_CLOCK "another process draws so much power that the GPU's clock is down"
#define CAUSE_LINK "another process keeps the link busy"

static double relative_speed(const struct config_path *path, double figure, double baseline)
{
    return measure_unit_of(path) == MEASURE_NANOSECONDS ? baseline / figure : figure / baseline;
}

bool misses_floor(const struct config_path *path, double figure)
{
    return figure < (double)path->floor_bytes_per_second || (path->ceiling_ns && figure > (double)path->ceiling_ns);
}

static bool misses_baseline(const struct standing *standing, const struct config_path *path, double figure)
{
    bool has_fallen = standing->degraded && standing->low_runs > 0; /* And not only missed a floor. */

    return standing->baseline > 0 &&
           relative_speed(path, figure, standing->baseline) < (has_fallen ? RECOVERED_FROM : LOW_BELOW);
}

static double sped_up(const struct result *result, double factor)
{
    double figure = result->measurement.median;
    return measure_unit_of(&result->path) == MEASURE_NANOSECONDS ? figure / factor : figure * factor;
}

/* How many times slower than usual the GPU's clock runs because a neighbour holds it at its power limit; or 1. */
static double clock_fall(const struct result *result, float usual_mhz)
{
    const float *readings = result->measurement.sensors.readings;
    bool is_held_down = result->others.on_gpu && readings[READING_THROTTLING] == THROTTLING_POWER;

    return is_held_down && readings[READING_GPU_MHZ] < usual_mhz ? usual_mhz / readings[READING_GPU_MHZ] : 1;
}

/* What a path that follows the clock loses by that fall is known, so it can still be judged. */
static bool is_below_baseline(const struct standing *standing, const struct result *result)
{
    const struct config_path *path = &result->path;
    double factor = measure_follows_clock(path) ? clock_fall(result, standing->readings[READING_GPU_MHZ]) : 1;

    return misses_baseline(standing, path, sped_up(result, factor));
}

bool is_low(const struct standing *standing, const struct result *result)
{
    return misses_floor(&result->path, result->measurement.median) || is_below_baseline(standing, result);
}

static double crowd_slows_by(const struct config_path *path, bool usually_crowded)
{
    return usually_crowded || measure_needs_gpu(path) ? CROWD_SLOWS_BY : NEW_CROWD_SLOWS_CPU_BY;
}

/* The best that the figure could have been without the other work, which is then named. `usual_mhz` is the GPU's clock
 * under which it is expected. */
static double best_case(const struct result *result, float usual_mhz, bool usually_crowded, const char **ret_cause)
{
    const struct config_path *path = &result->path;
    const struct other_work *others = &result->others;
    bool bound_by_host = measure_uses_host(path) && path->kind != PATH_SERVICE;
    double figure = result->measurement.median, factor = bound_by_host ? 1 : clock_fall(result, usual_mhz);

    if (factor > 1)
        *ret_cause = CAUSE_CLOCK;
    if (others->on_host && measure_uses_host(path)) {
        factor *= crowd_slows_by(path, usually_crowded);
        *ret_cause = others->on_host;
    }
    if (others->link_traffic >= BUSY_LINK_BYTES_PER_SECOND) {
        bool is_rate = measure_unit_of(path) == MEASURE_BYTES_PER_SECOND;
        factor *= is_rate ? 1 + others->link_traffic / figure : INFINITY; /* A read may queue behind any amount. */
        *ret_cause = CAUSE_LINK;
    }
    return sped_up(result, factor);
}

const char *contention_of(const struct standing *standing, const struct result *result)
{
    const struct config_path *path = &result->path;
    bool low = is_low(standing, result);
    const char *cause = NULL;

    if (result->measurement.disturbance == DISTURBED_ON_GPU)
        return low || !(standing->baseline > 0 || path->floor_bytes_per_second || path->ceiling_ns) ? CAUSE_GPU : NULL;

    bool low_anyway =
        misses_floor(path, best_case(result, result->measurement.sensors.top_mhz, true, &cause)) ||
        misses_baseline(standing, path,
                        best_case(result, standing->readings[READING_GPU_MHZ], standing->crowded, &cause));
    return low && !low_anyway ? cause : NULL;
}

void learn(struct standing *standing, const struct result *result)
{
    const struct config_path *path = &result->path;
    double sorted[BASELINE_RUNS];

    /* No share is better than another. */
    if (measure_unit_of(path) == MEASURE_SHARE || result->measurement.disturbance == DISTURBED_ON_GPU)
        return;
    memmove(standing->recent + 1, standing->recent, sizeof standing->recent - sizeof *standing->recent);
    standing->recent[0] = result->measurement.median;
    standing->crowded_runs = result->others.on_host ? MIN(standing->crowded_runs + 1, BASELINE_RUNS) : 0;
    for (size_t i = 0; i < BASELINE_RUNS; i++) {
        sorted[i] = standing->recent[i];
        if (sorted[i] <= 0 ||
            (standing->baseline > 0 && relative_speed(path, sorted[i], standing->baseline) < IMPROVED_FROM))
            return;
    }
    qsort(sorted, BASELINE_RUNS, sizeof *sorted, compare_figures);
    standing->baseline = sorted[BASELINE_RUNS / 2];
    standing->crowded = standing->crowded_runs == BASELINE_RUNS;
    memcpy(standing->readings, result->measurement.sensors.readings, sizeof standing->readings);
}

/* Work on the host's other cores shares its caches and memory in bursts, and disturbs no sample. So on a busy box, a
 * fall that such work could explain has to last longer. */
static bool fall_has_lasted(const struct standing *standing, const struct result *result)
{
    const struct config_path *path = &result->path;
    bool is_busy = result->others.on_gpu || result->others.on_host || result->measurement.disturbed > 0;
    double best = relative_speed(path, result->measurement.median, standing->baseline);

    for (size_t i = 0; i < LOW_RUNS_TO_ALERT - 1; i++)
        best = MAX(best, relative_speed(path, standing->recent[i], standing->baseline));
    bool is_in_doubt =
        is_busy && measure_uses_host(path) && best * crowd_slows_by(path, standing->crowded) >= LOW_BELOW;
    return standing->low_runs >= (is_in_doubt ? LOW_RUNS_TO_ALERT_IN_DOUBT : LOW_RUNS_TO_ALERT);
}

static void explain(const struct standing *standing, struct result *result)
{
    const struct config_path *path = &result->path;

    if (!misses_floor(path, result->measurement.median))
        snprintf(result->reason, sizeof result->reason, "at %.0f%% of its baseline's speed, and low %u runs in a row",
                 100 * relative_speed(path, result->measurement.median, result->baseline), result->low_runs);
    else if (path->ceiling_ns)
        snprintf(result->reason, sizeof result->reason, "above its ceiling of %s",
                 format_duration((double)path->ceiling_ns).text);
    else
        snprintf(result->reason, sizeof result->reason, "below its floor of %s",
                 format_rate((double)path->floor_bytes_per_second).text);
    if (standing->baseline > 0)
        conditions_compare(standing->readings, result->measurement.sensors.readings, result->reason,
                           sizeof result->reason);
}

void judge(struct standing *standing, struct result *result)
{
    const struct config_path *path = &result->path;
    double figure = result->measurement.median;

    result->baseline = standing->baseline;
    result->low_runs = standing->low_runs;
    standing->failed |= result->verdict == VERDICT_FAILED;
    if (result->verdict != VERDICT_OK)
        return;

    bool low = is_below_baseline(standing, result);
    result->low_runs = standing->low_runs = low ? MIN(standing->low_runs + 1, UINT8_MAX) : 0;
    bool degraded = misses_floor(path, figure) || (low && (standing->degraded || fall_has_lasted(standing, result)));

    if (degraded) {
        result->verdict = VERDICT_DEGRADED;
        result->change = standing->degraded ? CHANGE_NONE : CHANGE_DEGRADED;
        explain(standing, result);
    } else if (standing->degraded || standing->failed) {
        result->change = CHANGE_RECOVERED;
    }
    standing->degraded = degraded;
    standing->failed = false;
    learn(standing, result);
}

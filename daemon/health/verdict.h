/* verdict.h - judges a result against its floor and its baseline. Pure. */
#pragma once

#include "daemon/health/result.h"

enum {
    BASELINE_RUNS = 5, /* A baseline is the median of this many. */
    LOW_RUNS_TO_ALERT = 3,
    LOW_RUNS_TO_ALERT_IN_DOUBT = 8,
};

/* How a path has fared under one power mode and pair of clock limits. All zeroes is a path that was never run. */
struct standing {
    double baseline;              /* 0 until it is learned. It only ever improves, so a slow decline cannot move it. */
    double recent[BASELINE_RUNS]; /* Newest first; 0 for runs yet to come. */
    float readings[READINGS];     /* Of the run that set the baseline, */
    bool crowded;                 /* and whether other work shared the host with all its runs. */
    uint8_t crowded_runs;         /* In a row; not saved. */
    uint8_t low_runs;
    bool degraded, failed;
};

/* Whether a figure is worse than the path's floor or ceiling. */
bool misses_floor(const struct config_path *path, double figure);

/* Whether it is that, or far enough below the baseline to count as a low run. */
bool is_low(const struct standing *standing, const struct result *result);

/* The other work that keeps a figure from being judged, or NULL. That is work which may be all that makes it low; or
 * which disturbed it, if nothing shows that it is not low. */
const char *contention_of(const struct standing *standing, const struct result *result);

/* Counts a figure towards a first baseline, or a better one. */
void learn(struct standing *standing, const struct result *result);

/* Completes a result that comes as ok, contended or failed; only ok can become degraded, or touch the baseline.
 * A missed floor is degraded at once, so the caller has seen it missed LOW_RUNS_TO_ALERT times. */
void judge(struct standing *standing, struct result *result);

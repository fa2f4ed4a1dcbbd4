/* state.h - struct bench, as bench.c and queries.c share it. */
#pragma once

#include "daemon/bench/bench.h"
#include "daemon/bench/history_file.h"
#include "daemon/bench/round.h"
#include "daemon/bench/schedule.h"

enum phase {
    PHASE_WAITING,
    PHASE_WATCHING, /* The clients' load, just before an attempt. */
    PHASE_RUNNING,
    PHASE_SAVING, /* A worker reads the history, so nothing changes it. */
};

struct bench {
    struct engine *engine;
    sd_event_source *timer;
    struct config_benchmark config;
    struct result latest[CONFIG_PATHS_MAX]; /* One for each of those paths. */

    enum phase phase;
    struct schedule schedule;
    struct load_mark mark;
    struct bench_waiter *waiters;
    struct round round;
    bool on_request; /* The round is for waiters, and not the schedule's. */
    uint64_t rounds;

    struct history history;
    struct history_file file;
    struct chore save;
};

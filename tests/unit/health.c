/* The benchmark as a whole, with the clock, the engine, the measurements and the journal in the test's hands. */
#include "daemon/health/health.h"
#include "daemon/base/clock.h"
#include "daemon/base/macros.h"
#include "tests/box/box.h"
#include "tests/support/suite.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define OFTEN "interval: 10s,"
#define UPLOAD "{ name: up, kind: copy }"
#define RAM "{ name: ram, kind: copy, direction: host-to-host }"
#define KERNEL "{ name: kernel, kind: access }"
#define ALERT "MESSAGE_ID=a94c17e05d3f4a86b7e2c9041f6d58b3"
#define RECOVERY "MESSAGE_ID=58c7f3a1e9024d7bb6a40d8e2c93f715"

/* ---- Reading the journal ---- */

static unsigned occurrences(const char *text, const char *part)
{
    unsigned count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

static unsigned logged(const char *part)
{
    return occurrences(journal, part);
}

static unsigned troubles(void)
{
    return logged("PRIORITY=3") + logged("PRIORITY=4");
}

/* ---- Driving it ---- */

static sd_event *event;
static struct health *health;
static struct config config;
static struct error error;
static char folder[] = "/tmp/gostd-health-XXXXXX", reply[128 * KIB];
static struct records records;

static void configure(const char *settings, const char *paths)
{
    char text[2048];

    snprintf(text, sizeof text, "{ state_dir: %s, benchmark: { %s paths: %s } }", folder, settings, paths);
    ck_assert_msg(config_parse(&config, "t.yaml", text, strlen(text), &error) == 0, "%s", error.text);
}

static void start(const char *settings, const char *paths)
{
    health_free(health);
    configure(settings, paths);
    ck_assert_int_eq(health_new(&health, event, NULL, &config, &error), 0);
}

static bool finish_a_chore(void)
{
    struct chore *chore = box.chore;

    if (!chore)
        return false;
    box.chore = NULL;
    if (chore->abandoned)
        box.gpu = GPU_FAILED;
    else
        chore->run(chore);
    chore->done(chore);
    return true;
}

static void settle(void)
{
    while (finish_a_chore() || sd_event_run(event, 0) > 0)
        continue;
    ck_assert(!box.benchmarking);
}

/* Check times a test by the same clock, and cannot count past half an hour. */
static void pass(uint64_t time_ns)
{
    for (; time_ns >= SECOND; time_ns -= SECOND) {
        box.skipped_ns += SECOND;
        box.busy_ns += box.clients_busy ? SECOND : 0;
        settle();
    }
}

static void rounds(unsigned count, double figure)
{
    box.figure = figure;
    for (unsigned last = logged("MESSAGE=benchmark round:") + count; logged("MESSAGE=benchmark round:") < last;)
        pass(SECOND);
}

/* The fields of the latest reply, each followed by a space. */
static const char *flattened(void)
{
    ck_assert(!records.overflowed);
    for (size_t i = 0; i < records.size; i++)
        reply[i] = (char)(reply[i] ? reply[i] : ' ');
    reply[records.size] = '\0';
    return reply;
}

static struct records *empty_reply(void)
{
    records = (struct records){ .text = reply, .capacity = sizeof reply - 1 };
    return &records;
}

static bool status_has(const char *part)
{
    health_describe(health, empty_reply());
    return strstr(flattened(), part);
}

static long status_number(const char *field)
{
    ck_assert(status_has(field));
    return strtol(strstr(reply, field) + strlen(field), NULL, 10);
}

static unsigned answers;

static void on_answer(struct health_waiter *waiter)
{
    (void)waiter, answers++;
}

static void ask(struct health_waiter *waiter, const char *name)
{
    *waiter = (struct health_waiter){ .records = empty_reply(), .done = on_answer };
    ck_assert_int_eq(health_run_now(health, (const char *const[]){ name, NULL }, waiter, &error), 0);
}

static void accept_speed_of(const char *name)
{
    struct health_waiter waiter;

    ask(&waiter, name);
    waiter.accepts = true;
    settle();
}

static void set_up(void)
{
    struct stat status;
    char stream[48];

    ck_assert(fstat(STDERR_FILENO, &status) == 0 && mkdtemp(folder) && sd_event_new(&event) == 0);
    snprintf(stream, sizeof stream, "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    setenv("JOURNAL_STREAM", stream, 1);
}

static void tear_down(void)
{
    char file[64];

    health_free(health);
    sd_event_unref(event);
    snprintf(file, sizeof file, "%s/history", folder);
    unlink(file);
    ck_assert_int_eq(rmdir(folder), 0);
}

/* ---- Verdicts ---- */

START_TEST(a_result_is_one_entry_and_what_is_not_known_says_so)
{
    start(OFTEN, "[" UPLOAD "]");
    ck_assert(status_has("verdict=pending"));
    rounds(1, 10e9);
    ck_assert(logged("MESSAGE=path up: ok, 10 GB/s (spread 0.0%)\nPRIORITY=6\n") == 1);
    ck_assert(logged("GOSTD_PATH=up\n") && logged("GOSTD_BYTES_PER_SECOND=10000000000\n"));
    ck_assert(logged("GOSTD_VERDICT=ok\n") && logged("GOSTD_DEVICE=Test GPU\n"));
    ck_assert(logged("GOSTD_POWER_MODE=unknown\nGOSTD_CLOCK_LIMITS=unknown\nGOSTD_GPU_MHZ=unknown\n"
                     "GOSTD_MEMORY_MHZ=unknown\nGOSTD_CELSIUS=unknown\nGOSTD_PCIE_GENERATION=unknown\n"
                     "GOSTD_PCIE_WIDTH=unknown\nGOSTD_THROTTLING=unknown\n"));
}
END_TEST

START_TEST(a_floor_catches_a_box_that_was_always_slow)
{
    start(OFTEN, "[{ name: up, kind: copy, floor: 20GB/s }]");
    rounds(1, 10e9);
    ck_assert(logged(ALERT) == 1 && logged("below its floor of 20 GB/s") && box.measurements == 3);
    rounds(8, 10e9);
    ck_assert(logged(ALERT) == 1 && logged("GOSTD_VERDICT=degraded") == 9 && troubles() == 9);
}
END_TEST

START_TEST(a_floor_that_is_removed_leaves_no_verdict_behind)
{
    start(OFTEN, "[{ name: up, kind: copy }]");
    rounds(5, 10e9);
    configure(OFTEN, "[{ name: up, kind: copy, floor: 20GB/s }]");
    health_reconfigure(health, &config);
    rounds(4, 8e9);
    ck_assert(status_has("verdict=degraded"));
    configure(OFTEN, "[{ name: up, kind: copy }]");
    health_reconfigure(health, &config);
    ck_assert(status_has("verdict=pending") && !status_has("floor="));
    rounds(1, 8e9);
    ck_assert(status_has("verdict=ok") && status_has("baseline=10000000000 low_runs=0"));
}
END_TEST

START_TEST(a_dip_below_the_floor_is_measured_again)
{
    start(OFTEN, "[{ name: up, kind: copy, floor: 5GB/s }]");
    box.dips = 2;
    rounds(1, 10e9);
    ck_assert(troubles() == 0 && status_has("verdict=ok"));
}
END_TEST

static const struct {
    const char *paths;
    double usual, worse;
} slowdowns[] = { { "[" UPLOAD "]", 10e9, 5e9 }, { "[{ name: l2, kind: latency, space: l2 }]", 100, 200 } };

START_TEST(one_low_run_is_silent_three_alert_once_and_recover_once)
{
    double usual = slowdowns[_i].usual, worse = slowdowns[_i].worse;

    start(OFTEN, slowdowns[_i].paths);
    rounds(5, usual);
    rounds(1, worse);
    rounds(1, usual);
    rounds(2, worse);
    ck_assert(troubles() == 0 && logged(RECOVERY) == 0);
    rounds(1, worse);
    ck_assert(troubles() == 1 && logged(ALERT) == 1 && logged("at 50% of its baseline's speed"));
    rounds(6, worse);
    rounds(3, usual);
    ck_assert(logged(ALERT) == 1 && logged(RECOVERY) == 1 && status_has("verdict=ok"));
}
END_TEST

START_TEST(a_slow_decline_does_not_become_the_baseline)
{
    start(OFTEN, "[" UPLOAD "]");
    rounds(5, 10e9);
    for (int i = 1; i <= 60; i++)
        rounds(1, 10e9 * pow(0.99, i));
    ck_assert(logged(ALERT) == 1 && status_has("verdict=degraded") && status_has("baseline=10000000000 "));
}
END_TEST

START_TEST(only_a_lasting_gain_raises_the_baseline)
{
    start(OFTEN, "[" UPLOAD "]");
    rounds(5, 10e9);
    rounds(4, 20e9);
    rounds(2, 10e9);
    ck_assert(status_has("baseline=10000000000 "));
    rounds(6, 20e9);
    ck_assert(status_has("baseline=20000000000 ") && troubles() == 0);
}
END_TEST

static double lopsided(const struct config_path *path)
{
    return path->copy.direction == COPY_DEVICE_TO_HOST ? box.figure / 4 : box.figure;
}

START_TEST(baselines_are_per_path_definition_and_power_mode)
{
    box.figure_of = lopsided;
    strcpy(box.sensors.power_mode, "mode 0");
    start(OFTEN, "[" UPLOAD ", { name: down, kind: copy, direction: device-to-host }]");
    rounds(6, 10e9);
    strcpy(box.sensors.power_mode, "mode 1");
    rounds(9, 4e9);
    strcpy(box.sensors.power_mode, "mode 0");
    start(OFTEN, "[" UPLOAD ", { name: down, kind: copy, direction: device-to-host, size: 4KiB }]");
    rounds(2, 4e9);
    ck_assert_uint_eq(troubles(), 0);
    rounds(1, 4e9); /* Only `up` is as it was, and its baseline has outlived the restart. */
    ck_assert(troubles() == 1 && logged("MESSAGE=path up: degraded") == 1);
}
END_TEST

START_TEST(one_noisy_run_neither_alerts_nor_sets_the_baseline)
{
    start(OFTEN, "[" UPLOAD "]");
    rounds(2, 10e9);
    rounds(1, _i ? 30e9 : 1e9);
    rounds(6, 10e9);
    rounds(1, _i ? 30e9 : 1e9);
    rounds(4, 10e9);
    ck_assert(troubles() == 0 && status_has("baseline=10000000000 low_runs=0"));
}
END_TEST

START_TEST(accepting_takes_a_new_baseline_for_the_named_path)
{
    start(OFTEN, "[" UPLOAD ", " KERNEL "]");
    rounds(5, 10e9);
    rounds(3, 5e9);
    box.dips = 1;
    accept_speed_of("up");
    ck_assert(logged("path up: ok again, 5 GB/s (spread 0.0%, new baseline 5 GB/s)") == 1 && logged(RECOVERY) == 1);
    start(OFTEN, "[" UPLOAD ", " KERNEL "]");
    rounds(4, 5e9);
    ck_assert(status_has("name=up kind=copy verdict=ok") && status_has("name=kernel kind=access verdict=degraded"));
    rounds(3, 2.5e9);
    ck_assert(status_has("name=up kind=copy verdict=degraded"));
}
END_TEST

START_TEST(accepting_keeps_the_floor_and_takes_no_disturbed_figure)
{
    start(OFTEN, "[{ name: up, kind: copy, floor: 8GB/s }]");
    rounds(5, 10e9);
    box.figure = 5e9;
    box.every_sample = DISTURBED_ON_GPU;
    accept_speed_of(NULL);
    ck_assert(status_has("verdict=contended") && status_has("baseline=10000000000 "));
    box.every_sample = UNDISTURBED;
    accept_speed_of(NULL);
    ck_assert(status_has("verdict=degraded") && status_has("baseline=5000000000 "));
}
END_TEST

/* ---- Clocks, and what an alert says of them ---- */

static void set_clock(const char *limits, float mhz, enum throttling throttling)
{
    snprintf(box.sensors.clock_limits, sizeof box.sensors.clock_limits, "%s", limits);
    box.sensors.readings[READING_GPU_MHZ] = mhz;
    box.sensors.readings[READING_THROTTLING] = throttling;
    box.sensors.top_mhz = strtof(strchr(limits, '-') + 1, NULL);
}

START_TEST(jetson_clocks_on_and_off_degrades_nothing)
{
    start(OFTEN, "[" KERNEL ", " RAM "]");
    for (int lap = 0; lap < 2; lap++) {
        set_clock("306-1020 MHz", 1020, THROTTLING_NONE);
        rounds(6, 6e9);
        ck_assert(status_has("baseline=6000000000 ") && !status_has("baseline=10000000000 "));
        set_clock("1020-1020 MHz", 1020, THROTTLING_NONE);
        rounds(6, 10e9);
        start(OFTEN, "[" KERNEL ", " RAM "]");
    }
    ck_assert_uint_eq(troubles(), 0);
    rounds(3, 6e9); /* Under jetson_clocks, that is slow. */
    ck_assert_uint_eq(logged(ALERT), 2);
}
END_TEST

START_TEST(a_limit_that_heat_has_lowered_is_no_new_baseline)
{
    box.gpu_busy = _i;
    box.sensors.readings[READING_CELSIUS] = 50;
    set_clock("306-1020 MHz", 1020, THROTTLING_NONE);
    start(OFTEN, "[" KERNEL "]");
    rounds(5, 10e9);
    start(OFTEN, "[" KERNEL "]");
    box.sensors.readings[READING_CELSIUS] = 99.5F;
    set_clock("306-510 MHz", 510, THROTTLING_HEAT);
    rounds(3, 5e9);
    ck_assert(logged("in a row; since the baseline: GPU clock from 1020 to 510 MHz, temperature from 50 to 99.5 C, "
                     "throttling from none to heat; unknown: memory clock, PCIe generation, PCIe width\nPRIORITY=4"));
}
END_TEST

/* ---- A busy box ---- */

START_TEST(a_box_busy_from_its_first_boot_learns_and_sees_its_link_halve)
{
    *(_i ? &box.gpu_busy : &box.clients_busy) = true;
    box.sensors = (struct sensors){ "700 W", "1980-1980 MHz", { 1500, 2619, 60, 5, 16, THROTTLING_POWER }, 1980 };
    start(OFTEN, "[" UPLOAD "]");
    rounds(6, 10e9);
    ck_assert(status_has("verdict=ok") && status_has("baseline=10000000000 "));
    ck_assert_int_eq(status_number("disturbed_samples="), _i ? 18 : 0);
    box.sensors.readings[READING_PCIE_WIDTH] = 8;
    box.sensors.readings[READING_CELSIUS] = 62;
    rounds(3, 5e9);
    ck_assert(logged(ALERT) == 1 && logged("GOSTD_VERDICT=contended") == 0 && logged("GOSTD_PCIE_WIDTH=8\n") == 3);
    ck_assert(logged("3 runs in a row; since the baseline: PCIe width from 16 to 8 lanes\nPRIORITY=4"));
}
END_TEST

START_TEST(a_busy_box_misses_a_floor_in_its_first_round)
{
    box.gpu_busy = box.clients_busy = true;
    set_clock("1980-1980 MHz", 1500, THROTTLING_POWER);
    start(OFTEN, "[{ name: up, kind: copy, floor: 20GB/s }, { name: kernel, kind: access, floor: 20GB/s }]");
    rounds(1, 10e9);
    ck_assert_uint_eq(logged(ALERT), 2);
}
END_TEST

START_TEST(a_path_that_is_slow_in_four_samples_of_five_is_degraded)
{
    box.gpu_busy = _i;
    box.sensors.readings[READING_CELSIUS] = _i ? 50 : NAN;
    start(OFTEN, "[" UPLOAD "]");
    rounds(5, 10e9);
    box.halved_of_five = 1;
    rounds(4, 10e9);
    ck_assert_uint_eq(troubles(), 0);
    box.halved_of_five = 4;
    rounds(3, 10e9);
    ck_assert(logged(ALERT) == 1 && logged(_i ? "no sensor shows a change since the baseline; unknown: GPU clock, "
                                              : "; what has changed since the baseline is unknown\n"));
}
END_TEST

START_TEST(a_neighbour_that_comes_and_goes_raises_nothing_and_hides_nothing)
{
    start(OFTEN, "[" UPLOAD "]");
    for (int i = 0; i < 24; i++) {
        box.gpu_busy = i % 4 > 0;
        box.every_sample = i % 4 == 3 ? DISTURBED_ON_GPU : UNDISTURBED;
        rounds(1, box.every_sample ? 1e9 : i < 18 ? 10e9 : 5e9);
        ck_assert_uint_eq(logged(ALERT), i >= 21);
    }
    ck_assert(logged("GOSTD_VERDICT=contended") == 6 && status_has("baseline=10000000000 "));
}
END_TEST

START_TEST(a_disturbed_figure_is_ok_if_it_is_not_low_and_is_never_learned)
{
    box.every_sample = DISTURBED_ON_GPU;
    start(OFTEN, "[" UPLOAD "]");
    rounds(6, 10e9);
    ck_assert(status_has("verdict=contended") && !status_has("baseline="));
    ck_assert(status_number(" age_seconds=") < 30 && status_number("judged_age_seconds=") >= 60);
    box.every_sample = UNDISTURBED;
    rounds(5, 10e9);
    box.every_sample = DISTURBED_ON_GPU;
    rounds(6, 20e9);
    ck_assert(status_has("verdict=ok") && status_has("baseline=10000000000 "));
    ck_assert_int_eq(status_number("judged_age_seconds="), status_number(" age_seconds="));
}
END_TEST

static void a_neighbour_lowers_the_clock(void)
{
    box.gpu_busy = true;
    set_clock("1980-1980 MHz", 1320, THROTTLING_POWER);
}

static void a_neighbour_fills_the_link(void)
{
    box.link_traffic = 3e9;
}

static void clients_come(void)
{
    box.clients_busy = true;
}

static void the_cores_fill_up(void)
{
    box.every_sample = DISTURBED_ON_CPU;
}

static void a_neighbour_shares_the_memory(void)
{
    box.gpu_busy = box.integrated = true;
}

static const struct {
    void (*begin)(void);
    const char *paths, *cause; /* The first path is open to it, and the second is not. */
    unsigned rounds;           /* Until the second is degraded. */
} other_work[] = {
    { a_neighbour_lowers_the_clock, "[" KERNEL ", " UPLOAD "]", "the GPU's clock is down", 8 },
    { a_neighbour_fills_the_link, "[" UPLOAD ", " KERNEL "]", "keeps the link busy", 3 },
    { clients_come, "[" UPLOAD ", " KERNEL "]", "clients keep the daemon busy", 3 },
    { the_cores_fill_up, "[" RAM ", " KERNEL "]", "keep the CPU busy", 3 },
    { a_neighbour_shares_the_memory, "[" RAM ", " UPLOAD "]", "keeps the GPU busy", 8 },
};

START_TEST(other_work_excuses_only_the_paths_and_the_falls_that_it_could_cause)
{
    set_clock("1980-1980 MHz", 1980, THROTTLING_NONE);
    start(OFTEN, other_work[_i].paths);
    rounds(5, 10e9);
    other_work[_i].begin();
    rounds(other_work[_i].rounds, 6.5e9);
    ck_assert_uint_eq(logged("GOSTD_VERDICT=contended"), other_work[_i].rounds);
    ck_assert(logged(ALERT) == 1 && status_has(other_work[_i].cause));
    ck_assert(strstr(reply, "verdict=contended") < strstr(reply, "verdict=degraded"));
    rounds(3, 2e9);
    ck_assert_uint_eq(logged(ALERT), 2);
}
END_TEST

static const struct {
    const char *alert;
    double figure;
    bool busy;
    unsigned rounds;
} falls[] = {
    { "up kind=copy verdict=degraded", 7e9, false, 3 },      { "up kind=copy verdict=degraded", 7e9, true, 8 },
    { "up kind=copy verdict=degraded", 5e9, true, 3 },       { "ram kind=copy verdict=degraded", 5e9, false, 3 },
    { "ram kind=copy verdict=degraded", 5e9, true, 8 },      { "ram kind=copy verdict=degraded", 2e9, true, 3 },
    { "kernel kind=access verdict=degraded", 7e9, true, 3 },
};

START_TEST(on_a_busy_box_a_fall_that_a_burst_of_work_could_explain_has_to_last_longer)
{
    box.gpu_busy = falls[_i].busy;
    start(OFTEN, "[" UPLOAD ", " RAM ", " KERNEL "]");
    rounds(5, 10e9);
    for (int episode = 0; episode < 2; episode++) {
        rounds(1, 10e9);
        rounds(falls[_i].rounds - 1, falls[_i].figure);
        ck_assert(!status_has(falls[_i].alert));
    }
    rounds(1, falls[_i].figure);
    ck_assert(status_has(falls[_i].alert) && logged("GOSTD_VERDICT=contended") == 0);
}
END_TEST

static const struct {
    const char *path;
    double idle, at_the_lower_clock, halved;
} clock_followers[] = {
    { "[{ name: tables, kind: cipher }]", 9e9, 6e9, 3e9 },
    { "[{ name: service, kind: service, measure: kernel }]", 9e9, 6e9, 3e9 },
    { "[{ name: shared, kind: latency, space: shared }]", 16, 24, 48 },
};

START_TEST(a_path_that_follows_the_clock_is_judged_at_the_clock_that_a_neighbour_leaves)
{
    set_clock("1980-1980 MHz", 1980, THROTTLING_NONE);
    start(OFTEN, clock_followers[_i].path);
    rounds(5, clock_followers[_i].idle);
    a_neighbour_lowers_the_clock();
    rounds(3, clock_followers[_i].at_the_lower_clock);
    ck_assert(logged("GOSTD_VERDICT=ok") == 8 && logged("GOSTD_LOW_RUNS=0") == 8);
    rounds(3, clock_followers[_i].halved);
    ck_assert(logged(ALERT) == 1 && status_has("GPU clock from 1980 to 1320 MHz"));
}
END_TEST

START_TEST(a_clock_that_falls_with_no_neighbour_or_by_heat_degrades_a_path)
{
    set_clock("1980-1980 MHz", 1980, THROTTLING_NONE);
    start(OFTEN, clock_followers[0].path);
    rounds(5, 9e9);
    box.gpu_busy = _i;
    set_clock("1980-1980 MHz", 1320, _i ? THROTTLING_HEAT : THROTTLING_POWER);
    rounds(3, 6e9);
    ck_assert_uint_eq(logged(ALERT), 1);
}
END_TEST

/* ---- The schedule ---- */

START_TEST(rounds_follow_the_schedule_and_a_reload_changes_it)
{
    start("first_after: 1min, interval: 10min,", "[" UPLOAD "]");
    pass(50 * SECOND);
    ck_assert_uint_eq(box.measurements, 0);
    pass(8 * MINUTE);
    ck_assert_uint_eq(box.measurements, 1);
    configure("interval: 2min,", "[" RAM ", " UPLOAD "]");
    health_reconfigure(health, &config);
    ck_assert(status_has("name=ram kind=copy verdict=pending") && status_has("name=up kind=copy verdict=ok"));
    pass(3 * MINUTE);
    ck_assert_uint_eq(box.measurements, 5);
    configure("interval: never,", "[" UPLOAD "]");
    health_reconfigure(health, &config);
    pass(10 * MINUTE);
    ck_assert(box.measurements == 5 && status_has("state=off"));
}
END_TEST

/* No second holds two measurements, and the engine is free in between, as settle() checks. */
static void finish_a_spread_round(void)
{
    for (unsigned ended = logged("MESSAGE=benchmark round:"); logged("MESSAGE=benchmark round:") == ended;) {
        unsigned before = box.measurements;
        pass(SECOND);
        ck_assert_uint_le(box.measurements, before + 1);
    }
}

START_TEST(on_a_busy_box_a_round_starts_on_time_and_takes_a_path_a_second)
{
    *(_i ? &box.gpu_busy : &box.clients_busy) = true;
    start(OFTEN, "~");
    pass(30 * SECOND);
    ck_assert(status_has("state=running") && status_has(_i ? "reason=another process" : "reason=clients keep"));
    ck_assert(status_has("name=upload-pinned kind=copy verdict=ok") && status_has("verdict=pending"));
    health_reconfigure(health, &config);
    finish_a_spread_round();
    finish_a_spread_round();
    ck_assert(logged("rounds are spread out, with 1 s between paths") == 1 && !status_has("verdict=contended"));
    ck_assert_uint_eq(box.measurements, 2 * config.benchmark.path_count);
}
END_TEST

static double a_neighbour_arrives(const struct config_path *path)
{
    (void)path, box.gpu_busy = true;
    return 10e9;
}

START_TEST(a_neighbour_that_arrives_spreads_the_rest_of_the_round)
{
    box.figure_of = a_neighbour_arrives;
    start(OFTEN, "[{ name: up, kind: copy, size: [1MiB, 2MiB, 3MiB], floor: 5GB/s }]");
    finish_a_spread_round();
    ck_assert(troubles() == 0 && logged("benchmark round: 3 ok"));
}
END_TEST

START_TEST(nobody_who_asks_waits_for_the_pauses)
{
    struct health_waiter waiter;

    box.gpu_busy = true;
    start(OFTEN, "~");
    pass(20 * SECOND);
    ask(&waiter, NULL);
    settle();
    ck_assert(answers == 1 && box.measurements == 2 * config.benchmark.path_count);
}
END_TEST

/* ---- Failures ---- */

static const struct {
    const char *verdict;
    int status;
    bool costs_the_gpu;
} failures[] = {
    { "failed", -ENOMEM, false },   { "failed", -ETIME, false },  { "skipped", -ENOTSUP, false },
    { "failed", -ETIMEDOUT, true }, { "failed", -EBADMSG, true }, { "failed", -EIO, true },
};

START_TEST(a_path_that_gives_no_figure_is_never_ok)
{
    char line[128];

    start(OFTEN, "[" UPLOAD ", " RAM "]");
    box.status = failures[_i].status;
    rounds(1, 10e9);
    snprintf(line, sizeof line, "MESSAGE=path up: %s: trouble at offset 4711\n", failures[_i].verdict);
    ck_assert(logged(line) == 1 && logged("PRIORITY=3") == (failures[_i].status != -ENOTSUP));
    ck_assert(logged("path ram: ok") == 1 && logged("GOSTD_BYTES_PER_SECOND") == 1);
    ck_assert_str_eq(box.gpu_failure, failures[_i].costs_the_gpu ? "benchmark up: trouble at offset 4711" : "");

    box.status = 0;
    rounds(1, 10e9);
    ck_assert(logged(failures[_i].costs_the_gpu ? "path up: skipped: the GPU has failed" : "path up: ok") == 1);
}
END_TEST

START_TEST(a_round_outlives_a_cuda_thread_that_never_returns)
{
    struct health_waiter waiter;

    start("interval: never,", "[" UPLOAD ", { name: next, kind: access }, " RAM "]");
    ask(&waiter, NULL);
    ck_assert_int_eq(sd_event_run(event, 0), 1);
    box.gpu_hangs = true; /* After the probe. */
    settle();
    ck_assert(answers == 1 && logged("path up: failed: the GPU failed or missed its deadline"));
    ck_assert(logged("path next: skipped") && logged("path ram: ok"));
}
END_TEST

START_TEST(without_a_gpu_its_paths_are_skipped_and_said_to_be_once)
{
    box.gpu = GPU_ABSENT;
    start(OFTEN, "[" UPLOAD ", " RAM ", " KERNEL "]");
    rounds(3, 10e9);
    ck_assert(logged("MESSAGE=2 paths are skipped: there is no GPU in service\n") == 1);
    ck_assert(logged("GOSTD_VERDICT=skipped") == 1 && logged("benchmark round: 1 ok, 2 skipped\n") == 3);
    ck_assert(troubles() == 0 && status_has("name=kernel kind=access verdict=skipped"));
}
END_TEST

/* ---- Requests ---- */

START_TEST(waiters_get_their_own_paths_across_a_reload)
{
    struct health_waiter first, second, gone;

    start("interval: never,", "[{ name: up, kind: copy, size: [1MiB, 2MiB] }, " RAM "]");
    ck_assert_int_eq(health_run_now(health, (const char *const[]){ "u", NULL }, &first, &error), -EINVAL);
    ask(&first, "up");
    ck_assert_int_eq(sd_event_run(event, 0), 1);
    ask(&gone, "up");
    ask(&second, "ram");
    health_cancel_wait(health, &gone);
    configure("interval: never,", "[" RAM ", " UPLOAD "]");
    health_reconfigure(health, &config);
    while (finish_a_chore())
        continue;
    ck_assert(answers == 1 && occurrences(flattened(), "name=up/") == 2 && !strstr(reply, "name=ram"));
    empty_reply();
    settle();
    ck_assert(answers == 2 && strstr(flattened(), "name=ram kind=copy verdict=ok") && box.measurements == 3);
}
END_TEST

START_TEST(the_history_lists_series_and_their_samples)
{
    start(OFTEN, "[" UPLOAD "]");
    rounds(6, 1e9);
    ck_assert_int_eq(health_history(health, NULL, empty_reply(), &error), 0);
    ck_assert_str_eq(flattened(), "record=series id=0 name=up power_mode=unknown clock_limits=unknown "
                                  "unit=bytes_per_second baseline=1000000000  ");
    ck_assert_int_eq(health_history(health, (const char *const[]){ "0", NULL }, empty_reply(), &error), 0);
    ck_assert_uint_eq(occurrences(flattened(), "verdict=ok value=1000000000 "), 6);
    ck_assert_int_eq(health_history(health, (const char *const[]){ "1", NULL }, empty_reply(), &error), -EINVAL);
}
END_TEST

static double by_name(const struct config_path *path)
{
    static const struct {
        const char *name;
        double figure;
    } figures[] = {
        { "upload-pinned", 50e9 },   { "upload-at-once", 30e9 }, { "access-coalesced", 70e9 },
        { "tables-per-lane", 90e9 }, { "tables-constant", 1e9 }, { "sbox-constant", 20e9 },
        { "both-zero-copy", 40e9 },  { "cpu-kuznyechik", 2e9 },  { "request-resident", 6000 },
    };

    for (size_t i = 0; i < COUNT_OF(figures); i++)
        if (strcmp(figures[i].name, path->name) == 0)
            return figures[i].figure;
    return 10e9;
}

START_TEST(the_default_paths_give_every_ratio_and_feed_the_router)
{
    box.figure_of = by_name;
    start(OFTEN, "~");
    rounds(1, 0);
    ck_assert(logged("; pinned to pageable 5x; batched to small 3x; coalesced to strided 7x; "
                     "best to worst table placement 90x; plain S-box in constant to global 2x\n"));
    ck_assert(box.speeds.link_bytes_per_second == 40e9 && box.speeds.gpu_latency_ns == 6000);
    ck_assert(box.speeds.cpu_bytes_per_second[JOB_KUZNYECHIK] == 2e9);
    ck_assert(box.speeds.cpu_bytes_per_second[JOB_GOST89] == 10e9 &&
              box.speeds.cpu_bytes_per_second[JOB_MAGMA] == 10e9);
}
END_TEST

static double with_one_disturbed(const struct config_path *path)
{
    box.every_sample = strcmp(path->name, "tables-constant") == 0 ? DISTURBED_ON_GPU : UNDISTURBED;
    return by_name(path);
}

START_TEST(the_summary_leaves_out_what_was_not_judged)
{
    box.figure_of = with_one_disturbed;
    start(OFTEN, "~");
    rounds(1, 0);
    ck_assert(logged(" ok, 1 contended; pinned to pageable 5x;") && logged("best to worst table placement 9x;"));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, a_result_is_one_entry_and_what_is_not_known_says_so);
    tcase_add_test(tests, a_floor_catches_a_box_that_was_always_slow);
    tcase_add_test(tests, a_floor_that_is_removed_leaves_no_verdict_behind);
    tcase_add_test(tests, a_dip_below_the_floor_is_measured_again);
    tcase_add_loop_test(tests, one_low_run_is_silent_three_alert_once_and_recover_once, 0, COUNT_OF(slowdowns));
    tcase_add_test(tests, a_slow_decline_does_not_become_the_baseline);
    tcase_add_test(tests, only_a_lasting_gain_raises_the_baseline);
    tcase_add_test(tests, baselines_are_per_path_definition_and_power_mode);
    tcase_add_loop_test(tests, one_noisy_run_neither_alerts_nor_sets_the_baseline, 0, 2);
    tcase_add_test(tests, accepting_takes_a_new_baseline_for_the_named_path);
    tcase_add_test(tests, accepting_keeps_the_floor_and_takes_no_disturbed_figure);
    tcase_add_test(tests, jetson_clocks_on_and_off_degrades_nothing);
    tcase_add_loop_test(tests, a_limit_that_heat_has_lowered_is_no_new_baseline, 0, 2);
    tcase_add_loop_test(tests, a_box_busy_from_its_first_boot_learns_and_sees_its_link_halve, 0, 2);
    tcase_add_test(tests, a_busy_box_misses_a_floor_in_its_first_round);
    tcase_add_loop_test(tests, a_path_that_is_slow_in_four_samples_of_five_is_degraded, 0, 2);
    tcase_add_test(tests, a_neighbour_that_comes_and_goes_raises_nothing_and_hides_nothing);
    tcase_add_test(tests, a_disturbed_figure_is_ok_if_it_is_not_low_and_is_never_learned);
    tcase_add_loop_test(tests, other_work_excuses_only_the_paths_and_the_falls_that_it_could_cause, 0,
                        COUNT_OF(other_work));
    tcase_add_loop_test(tests, on_a_busy_box_a_fall_that_a_burst_of_work_could_explain_has_to_last_longer, 0,
                        COUNT_OF(falls));
    tcase_add_loop_test(tests, a_path_that_follows_the_clock_is_judged_at_the_clock_that_a_neighbour_leaves, 0,
                        COUNT_OF(clock_followers));
    tcase_add_loop_test(tests, a_clock_that_falls_with_no_neighbour_or_by_heat_degrades_a_path, 0, 2);
    tcase_add_test(tests, rounds_follow_the_schedule_and_a_reload_changes_it);
    tcase_add_loop_test(tests, on_a_busy_box_a_round_starts_on_time_and_takes_a_path_a_second, 0, 2);
    tcase_add_test(tests, a_neighbour_that_arrives_spreads_the_rest_of_the_round);
    tcase_add_test(tests, nobody_who_asks_waits_for_the_pauses);
    tcase_add_loop_test(tests, a_path_that_gives_no_figure_is_never_ok, 0, COUNT_OF(failures));
    tcase_add_test(tests, a_round_outlives_a_cuda_thread_that_never_returns);
    tcase_add_test(tests, without_a_gpu_its_paths_are_skipped_and_said_to_be_once);
    tcase_add_test(tests, waiters_get_their_own_paths_across_a_reload);
    tcase_add_test(tests, the_history_lists_series_and_their_samples);
    tcase_add_test(tests, the_default_paths_give_every_ratio_and_feed_the_router);
    tcase_add_test(tests, the_summary_leaves_out_what_was_not_judged);
}

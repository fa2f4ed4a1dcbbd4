/* The router, against engines whose speeds the test sets. */
#include "daemon/engine/route.h"
#include "daemon/base/limits.h"
#include "tests/support/suite.h"

enum { REQUESTS = 20000 };

static struct router router;
static struct route_key key;

struct outcome {
    double ns;
    unsigned on_gpu;
};

/* By the model, one core and the GPU are level at 8889 bytes. */
static void set_up(void)
{
    router = (struct router){ .cores = 1, .gpu_latency_ns = 8000, .gpu_ns_per_byte = 0.1 };
    for (size_t i = 0; i < 2 * GOST_ALGORITHMS; i++)
        router.cpu_ns_per_byte[i / 2][i % 2] = 1;
    key = (struct route_key){ .algorithm = gost_algorithm_find("magma-ctr"), .size = MIB };
}

static struct outcome serve(double cpu_ns, double gpu_ns)
{
    struct outcome outcome = { 0 };

    for (unsigned i = 0; i < REQUESTS; i++) {
        struct route route = route_choose(&router, &key);
        double ns = route.engine == ENGINE_GPU ? gpu_ns : cpu_ns;
        route_observe(&router, &key, route, ns);
        outcome.ns += ns;
        outcome.on_gpu += route.engine == ENGINE_GPU;
    }
    return outcome;
}

static size_t crossover(void)
{
    return route_crossover(&router, key.algorithm, false, 8 * MIB);
}

START_TEST(the_first_choice_follows_the_model)
{
    ck_assert_uint_eq(crossover(), 16 * KIB);
    key.size = 16 * KIB;
    ck_assert_int_eq(route_choose(&router, &key).engine, ENGINE_GPU);
    key.size = 8 * KIB;
    ck_assert_int_eq(route_choose(&router, &key).engine, ENGINE_CPU);
    router.cores = 16;
    ck_assert_uint_eq(crossover(), 16 * KIB);
    router.cores = 64;
    ck_assert_uint_eq(crossover(), 0);
}
END_TEST

START_TEST(a_request_too_short_for_the_gpu_never_wakes_it)
{
    key.size = (size_t)_i * 3 * KIB;
    ck_assert_uint_eq(serve(1e6, 1).on_gpu, 0);
}
END_TEST

START_TEST(it_follows_real_times_both_ways_at_a_few_percent)
{
    ck_assert_double_lt(serve(1e6, 1e5).ns, 1.04 * REQUESTS * 1e5);
    ck_assert_double_lt(serve(1e6, 5e6).ns, 1.04 * REQUESTS * 1e6);
    ck_assert_uint_eq(crossover(), 2 * MIB);
    ck_assert_uint_gt(serve(1e6, 1e5).on_gpu, REQUESTS * 9 / 10);
    ck_assert_uint_eq(crossover(), 16 * KIB);
}
END_TEST

START_TEST(a_trial_that_is_far_behind_ends_at_its_first_request)
{
    struct route route;

    while (!(route = route_choose(&router, &key)).trial)
        route_observe(&router, &key, route, 1e5);
    ck_assert_int_eq(route.engine, ENGINE_CPU);
    route_observe(&router, &key, route, _i ? 1e6 : 2e5);
    ck_assert_int_eq(route_choose(&router, &key).engine, _i ? ENGINE_GPU : ENGINE_CPU);
}
END_TEST

START_TEST(one_stall_does_not_change_the_choice)
{
    route_observe(&router, &key, route_forced(ENGINE_GPU), 1e10);
    ck_assert_int_eq(route_choose(&router, &key).engine, ENGINE_GPU);
}
END_TEST

/* The client pauses after every 2000 requests. */
START_TEST(waking_the_kernel_does_not_hide_that_it_is_faster)
{
    unsigned wakings = 0, on_gpu = 0;

    key.size = 22000;
    serve(22e3, 5e6);
    serve(22e3, 15e3);
    serve(22e3, 15e3);
    for (unsigned i = 0; i < REQUESTS; i++) {
        struct route route = route_choose(&router, &key);
        bool gpu = route.engine == ENGINE_GPU;
        if (!gpu || i % 2000 == 0)
            wakings = 2;
        bool wakes = gpu && wakings > 0;
        wakings -= wakes;
        route_observe(&router, &key, route, wakes ? 150e3 : gpu ? 15e3 : 22e3);
        on_gpu += gpu;
    }
    ck_assert_uint_gt(on_gpu, REQUESTS * 95 / 100);
}
END_TEST

/* Beside another process, most requests are quick and every twentieth waits for its turn. */
START_TEST(a_gpu_that_stalls_often_counts_as_slow)
{
    key.size = 110000;
    for (unsigned i = 1; i <= 1000; i++) {
        route_observe(&router, &key, route_forced(ENGINE_GPU), i % 20 ? 35e3 : 4e6);
        if (i > 500)
            ck_assert_uint_eq(route_crossover(&router, key.algorithm, false, key.size), 0);
    }
}
END_TEST

START_TEST(one_kind_of_request_teaches_nothing_about_another)
{
    struct route_key others[] = { key, key, key, key };

    others[0].decrypt = others[1].batch = true;
    others[2].size *= 2;
    others[3].algorithm = gost_algorithm_find("magma-ecb");
    serve(1e6, 5e6);
    ck_assert_int_eq(route_choose(&router, &others[_i]).engine, ENGINE_GPU);
}
END_TEST

START_TEST(a_better_measurement_rescales_its_own_cipher_alone)
{
    route_rescale_cpu(&router, key.algorithm, 0.25);
    key.algorithm = gost_algorithm_find("magma-mgm");
    ck_assert_double_eq(route_one_core_ns(&router, &key), 0.25 * MIB);
    key.algorithm = gost_algorithm_find("kuznyechik-ctr");
    ck_assert_double_eq(route_one_core_ns(&router, &key), MIB);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, NULL);
    tcase_add_test(tests, the_first_choice_follows_the_model);
    tcase_add_loop_test(tests, a_request_too_short_for_the_gpu_never_wakes_it, 0, 2);
    tcase_add_test(tests, it_follows_real_times_both_ways_at_a_few_percent);
    tcase_add_loop_test(tests, a_trial_that_is_far_behind_ends_at_its_first_request, 0, 2);
    tcase_add_test(tests, one_stall_does_not_change_the_choice);
    tcase_add_test(tests, waking_the_kernel_does_not_hide_that_it_is_faster);
    tcase_add_test(tests, a_gpu_that_stalls_often_counts_as_slow);
    tcase_add_loop_test(tests, one_kind_of_request_teaches_nothing_about_another, 0, 4);
    tcase_add_test(tests, a_better_measurement_rescales_its_own_cipher_alone);
}

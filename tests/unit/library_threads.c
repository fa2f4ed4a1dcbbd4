/* libgostd among threads, signals and fork(). `make test-threads` runs this under ThreadSanitizer. */
#include "tests/support/client.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

enum { THREADS = 4, ROUNDS = 50, SIZE = 20000 };

static uint8_t answer[SIZE];
static gostd_stream *streams[THREADS];
static atomic_bool enough;
static atomic_uint calls;

static void prepare_answer(void)
{
    struct gostd_options options = options_for("magma-ctr", 0);
    expect(&options, NULL, 0, sample, SIZE, answer);
}

static bool encrypts(gostd *on, const uint8_t *in, uint8_t *out)
{
    struct gostd_options options = options_for("magma-ctr", 0);
    size_t size = 0;

    return gostd_crypt(on, &options, in, SIZE, out, &size) == 0 && size == SIZE && memcmp(out, answer, SIZE) == 0;
}

static bool connect_and_work(size_t index)
{
    uint8_t out[SIZE + GOSTD_MARGIN];
    bool passed = true;

    (void)index;
    for (int round = 0; passed && round < ROUNDS; round++) {
        gostd *own = NULL;
        passed = gostd_connect(NULL, &own) == 0 && encrypts(own, sample, out);
        gostd_disconnect(own);
    }
    return passed;
}

START_TEST(threads_come_and_go_with_their_own_connections)
{
    assert_on_threads(connect_and_work, THREADS);
}
END_TEST

static bool lease_and_work(size_t index)
{
    bool passed = true;

    (void)index;
    for (int round = 0; passed && round < ROUNDS; round++) {
        gostd_slot *slot = NULL;
        if (gostd_slot_lease(connection, &slot) < 0)
            return false;
        uint8_t *bytes = memcpy(gostd_slot_data(slot), sample, SIZE);
        passed = encrypts(connection, bytes, bytes);
        gostd_slot_release(slot);
    }
    return passed;
}

START_TEST(threads_lease_slots_on_one_connection)
{
    assert_on_threads(lease_and_work, THREADS);
}
END_TEST

/* Thread 0 completes what the others submit. */
static bool submit_or_complete(size_t index)
{
    static uint8_t outs[THREADS][ROUNDS][SIZE];
    bool passed = true;

    for (size_t done = 0; index == 0 && done < (size_t)(THREADS - 1) * ROUNDS;) {
        struct gostd_completion completion = { .size = sizeof completion };
        if (gostd_complete(connection, true, &completion) != 1) {
            usleep(100);
            continue;
        }
        passed &= completion.result == 0 && memcmp(completion.user, answer, SIZE) == 0;
        done++;
    }
    for (size_t round = 0; index > 0 && round < ROUNDS; round++) {
        uint8_t *out = outs[index][round];
        struct gostd_request request = {
            sizeof request, streams[index], out, GOSTD_START | GOSTD_LAST, sample_iv, 4, sample, SIZE, out,
            SIZE,           NULL,           0
        };
        gostd_stream *clone = NULL;
        while (gostd_submit(&request) == -EBUSY)
            usleep(100);
        passed &= gostd_stream_clone(streams[index], &clone) == 0;
        gostd_stream_free(clone);
    }
    return passed;
}

START_TEST(one_thread_completes_what_others_submit)
{
    for (size_t i = 0; i < THREADS; i++)
        streams[i] = stream_for(connection, "magma-ctr", GOSTD_IV_LATER);
    assert_on_threads(submit_or_complete, THREADS);
}
END_TEST

/* Returns NULL after a failure. Nearly all its time is spent inside the library. */
static void *work_until_enough(void *options)
{
    static uint8_t out[SIZE + GOSTD_MARGIN];
    static size_t size; /* A cancelled thread leaves AddressSanitizer's marks around a local on its stack. */

    for (; !enough; calls++) {
        if (gostd_crypt(connection, options, sample, SIZE, out, &size) < 0 || memcmp(out, answer, SIZE) != 0)
            break;
        pthread_testcancel();
    }
    return atomic_exchange(&enough, true) ? options : NULL;
}

static pthread_t start_worker(void)
{
    static struct gostd_options options;
    pthread_t worker;

    options = options_for("magma-ctr", 0);
    calls = 0;
    ck_assert_int_eq(pthread_create(&worker, NULL, work_until_enough, &options), 0);
    while (calls == 0 && !enough)
        usleep(100);
    return worker;
}

static void assert_worked(pthread_t worker)
{
    void *result = NULL;

    enough = true;
    pthread_join(worker, &result);
    ck_assert_ptr_nonnull(result);
}

static bool find_it_refused_and_connect_again(void *unused)
{
    static uint8_t out[SIZE + GOSTD_MARGIN];
    gostd_slot *slot = NULL;
    gostd *own = NULL;

    (void)unused;
    bool refused = gostd_slot_lease(connection, &slot) == -ECHILD;
    return refused && gostd_connect(NULL, &own) == 0 && encrypts(own, sample, out);
}

START_TEST(a_fork_in_the_middle_of_a_call_blocks_nobody)
{
    pthread_t worker = start_worker();
    for (int i = 0; i < 10; i++)
        assert_in_child(find_it_refused_and_connect_again, NULL);
    assert_worked(worker);
}
END_TEST

static void do_nothing(int number)
{
    (void)number;
}

START_TEST(signals_do_not_fail_a_call)
{
    sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = do_nothing }, NULL);
    pthread_t worker = start_worker();
    while (calls < ROUNDS && !enough) {
        pthread_kill(worker, SIGUSR1);
        usleep(20);
    }
    assert_worked(worker);
}
END_TEST

START_TEST(a_cancelled_thread_leaves_the_connection_whole)
{
    static uint8_t out[SIZE + GOSTD_MARGIN];

    for (int i = 0; i < 10; i++) {
        pthread_t worker = start_worker();
        void *result = NULL;
        pthread_cancel(worker);
        pthread_join(worker, &result);
        ck_assert(result == PTHREAD_CANCELED && encrypts(connection, sample, out));
    }
}
END_TEST

void add_tests(TCase *tests)
{
    add_daemon_fixture(tests, false);
    tcase_add_checked_fixture(tests, prepare_answer, NULL);
    tcase_add_test(tests, threads_come_and_go_with_their_own_connections);
    tcase_add_test(tests, threads_lease_slots_on_one_connection);
    tcase_add_test(tests, one_thread_completes_what_others_submit);
    tcase_add_test(tests, a_fork_in_the_middle_of_a_call_blocks_nobody);
    tcase_add_test(tests, signals_do_not_fail_a_call);
    tcase_add_test(tests, a_cancelled_thread_leaves_the_connection_whole);
}

/* The GPU paths on a pretended GPU, which can hang, fail, run out of memory or get one byte wrong. It takes the place
 * of cuda/ at link time, and does its work on the CPU. */
#include "cuda/probe.h"
#include "daemon/gost/execute.h"
#include "tests/support/paths.h"
#include "tests/support/suite.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters, performance-no-int-to-ptr) */

enum { WRONG_OFFSET = 4321 };

static struct {
    bool hangs, fails, flips;
    int acquisitions_left; /* Negative for no limit. */
    int held;              /* Of everything that must be given back. */
    uint64_t preempted_ns;
    pthread_t kernel;
} fake = { .acquisitions_left = -1 };

/* A GPU that is lost keeps its memory on purpose. */
int __lsan_is_turned_off(void);
int __lsan_is_turned_off(void)
{
    return fake.hangs || fake.fails;
}

static int acquire(void)
{
    if (fake.acquisitions_left-- == 0)
        return -ENOMEM;
    fake.held++;
    return 0;
}

static int give_back(void *memory)
{
    free(memory);
    fake.held--;
    return 0;
}

static int written(uint64_t address, size_t size)
{
    if (fake.flips && size > WRONG_OFFSET)
        ((uint8_t *)address)[WRONG_OFFSET] ^= 0x10;
    return 0;
}

/* clang-format off */
const char *gpu_error(void) { return "the pretended fault"; }
int gpu_pin(void *host, size_t size, uint64_t *ret_address) { *ret_address = (uintptr_t)host; return acquire(); }
int gpu_unpin(void *host) { return give_back(NULL); }
int probe_close(struct probe *probe) { return give_back(NULL); }
int probe_poll(struct probe *probe) { return fake.fails ? -EIO : !fake.hangs; }
int probe_free(enum probe_memory kind, const struct gpu_memory *memory) { return give_back((void *)memory->address); }
int probe_start_timer(struct probe *probe) { return 0; }
int probe_stop_timer(struct probe *probe) { return 0; }
int probe_read_timer(struct probe *probe, double *ret_ns) { *ret_ns = 1000; return 0; }
int probe_clear(struct probe *probe, uint64_t address, size_t size) { memset((void *)address, 0, size); return 0; }
int probe_cipher_stage(struct probe *probe, const struct probe_cipher *cipher) { return 0; }
int probe_chase_stage(struct probe *probe, const struct probe_chase *chase) { return 0; }
int ring_destroy(struct ring *ring) { return give_back(ring->memory); }
int ring_wait(struct ring *ring) { fake.held--; return -pthread_join(fake.kernel, NULL); }
/* clang-format on */

int probe_open(const struct gpu_info *gpu, struct probe **ret)
{
    int r = acquire();
    if (r == 0)
        *ret = (struct probe *)&fake;
    return r;
}

int probe_allocate(enum probe_memory kind, size_t size, struct gpu_memory *ret)
{
    int r = acquire();
    void *memory = r < 0 ? NULL : malloc(size);

    *ret = (struct gpu_memory){ kind == PROBE_DEVICE ? NULL : memory, (uintptr_t)memory };
    return r;
}

int probe_copy_by_kernel(struct probe *probe, enum probe_queue queue, uint64_t to, uint64_t from, size_t size)
{
    memcpy((void *)to, (void *)from, size);
    return 0;
}

int probe_copy_by_engine(struct probe *probe, enum probe_queue queue, uint64_t to, uint64_t from, size_t size)
{
    memcpy((void *)to, (void *)from, size);
    return written(to, size);
}

int probe_spin(struct probe *probe, uint64_t duration_ns, uint64_t report)
{
    *(uint64_t *)report = fake.preempted_ns;
    return 0;
}

int probe_gather(struct probe *probe, uint64_t to, uint64_t from, uint32_t rows, uint32_t columns)
{
    for (uint32_t i = 0; i < rows * columns; i++)
        ((uint32_t *)to)[i] = ((uint32_t *)from)[i % rows * columns + i / rows];
    return written(to, sizeof(uint32_t) * rows * columns);
}

int probe_transpose(struct probe *probe, uint64_t to, uint64_t from, uint32_t side, bool tiled)
{
    return probe_gather(probe, to, from, side, side);
}

static uint32_t look_up(const uint32_t *entries, bool expanded, uint32_t sum)
{
    uint32_t word = 0;

    for (unsigned row = 0; row < (expanded ? 4 : 8); row++)
        word ^= expanded ? entries[256 * row + (sum >> 8 * row & 255)]
                         : entries[16 * row + (sum >> 4 * row & 15)] << 4 * row;
    return expanded ? word : word << 11 | word >> 21;
}

int probe_cipher_run(struct probe *probe, const struct probe_cipher *cipher)
{
    const struct probe_tables *tables = (void *)cipher->tables;

    for (uint32_t i = 0; i < cipher->blocks; i++) {
        uint32_t half[2];
        memcpy(half, (uint64_t *)cipher->in + i, sizeof half);
        for (unsigned n = 0; n < 32; n++)
            half[~n & 1] ^=
                look_up(tables->entries, cipher->expanded, half[n & 1] + tables->key[n < 24 ? n % 8 : 31 - n]);
        ((uint64_t *)cipher->out)[i] = (uint64_t)half[0] << 32 | half[1];
    }
    return written(cipher->out, sizeof(uint64_t) * cipher->blocks);
}

int probe_chase_run(struct probe *probe, const struct probe_chase *chase)
{
    struct probe_chase_report report = { .ns = 250 * (uint64_t)chase->steps, .digest = fake.flips };

    for (uint32_t step = 0, index = 0; step < chase->steps; step++) {
        index = ((uint32_t *)chase->chain)[index];
        report.digest = report.digest * PROBE_DIGEST_FACTOR + index;
    }
    *(struct probe_chase_report *)chase->report = report;
    return 0;
}

int ring_create(struct ring *ret, const struct ring_settings *settings, const struct ring_tables *tables)
{
    int r = acquire();
    if (r == 0)
        *ret = (struct ring){ .memory = calloc(1, sizeof *ret->memory) };
    return r;
}

static void *serve_ring(void *argument)
{
    struct ring_memory *memory = argument;

    while (!__atomic_load_n(&memory->park, __ATOMIC_RELAXED) && !fake.hangs && !fake.fails) {
        union ring_bell bell = { .word = __atomic_load_n(&memory->bells[memory->bells_taken % RING_JOBS],
                                                         __ATOMIC_ACQUIRE) };
        if (bell.rung.number != memory->bells_taken + 1) {
            nanosleep(&(struct timespec){ .tv_nsec = 10 * MICROSECOND }, NULL);
            continue;
        }
        struct job *job = &memory->jobs[bell.rung.notice.job];
        gost_execute_job(gost_impl_find(NULL), job, (uint8_t *)job->header.out, (uint8_t *)job->header.in);
        written(job->header.out, job->runs[0].size);
        memory->bells_taken++;
        __atomic_store_n(&memory->done[bell.rung.notice.job].flag, 1, __ATOMIC_RELEASE);
    }
    return NULL;
}

int ring_launch(struct ring *ring)
{
    fake.held++;
    return -pthread_create(&fake.kernel, NULL, serve_ring, ring->memory);
}

/* NOLINTEND(misc-unused-parameters, performance-no-int-to-ptr) */

static struct measure_context *context(void)
{
    static const struct gpu_info gpu = { .sms = 3, .l2_bytes = MIB };
    static const struct ring_settings ring = { .sms = 3, .life_ns = MILLISECOND };
    static struct measure_context fixed = { .gpu = &gpu, .ring = &ring, .max_memory = 32 * MIB, .deadline_ns = MINUTE };

    fixed.impl = gost_impl_find(NULL);
    return &fixed;
}

static void measure_and_count(const struct config_path *path)
{
    assert_measured(context(), path);
    ck_assert_int_eq(fake.held, 0);
}

START_TEST(every_path_passes_and_gives_everything_back)
{
    for_each_gpu_path(measure_and_count);
}
END_TEST

static void run_out_at_each_step(const struct config_path *path)
{
    struct measurement result;
    struct error error;

    for (int granted = 0, r = -ENOMEM; r != 0; granted++) {
        fake.acquisitions_left = granted;
        r = measure_path(context(), path, &result, &error);
        ck_assert_int_eq(r, fake.acquisitions_left < 0 ? -ENOMEM : 0);
        ck_assert_int_eq(fake.held, 0);
    }
}

START_TEST(a_failed_allocation_leaves_nothing_behind)
{
    for_each_gpu_path(run_out_at_each_step);
}
END_TEST

static const struct config_path one_of_each[] = {
    COPY_PATH(HOST_TO_DEVICE, PINNED, ENGINE, 8192, 0),
    SERVICE_PATH(RESIDENT, "magma-ctr", 8192),
    COPY_PATH(DEVICE_TO_HOST, PAGEABLE, ENGINE, WRONG_OFFSET + 1, 0),
    ACCESS_PATH(STRIDED, 8, 8192),
    TRANSPOSE_PATH(TILED, false, 8192),
    CIPHER_PATH(TEXTURE, PLAIN, 8192),
    SERVICE_PATH(KERNEL, "kuznyechik-ecb", 8192),
};

enum { COPY_AND_REQUEST = 2 };

START_TEST(one_wrong_byte_is_reported_with_its_offset)
{
    fake.flips = true;
    for (size_t i = 0; i < sizeof one_of_each / sizeof *one_of_each; i++)
        assert_refused(context(), &one_of_each[i], EBADMSG, "offset 4321");
    assert_refused(context(), &(struct config_path)LATENCY_PATH(L2, 0), EBADMSG, "wrong word");
    ck_assert_int_eq(fake.held, 0);
}
END_TEST

START_TEST(work_that_never_ends_meets_the_deadline_and_keeps_its_memory)
{
    fake.hangs = true;
    context()->deadline_ns = MILLISECOND;
    assert_refused(context(), &one_of_each[_i], ETIMEDOUT, "no answer");
    ck_assert_int_gt(fake.held, 0);
}
END_TEST

START_TEST(a_cuda_error_is_passed_on)
{
    fake.fails = true;
    assert_refused(context(), &one_of_each[_i], EIO, "the pretended fault");
}
END_TEST

START_TEST(a_slow_path_is_not_taken_for_a_hung_gpu)
{
    context()->deadline_ns = 1;
    assert_refused(context(), &one_of_each[_i], ETIME, "too slow");
    ck_assert_int_eq(fake.held, 0);
}
END_TEST

START_TEST(paths_that_cannot_exist_are_not_supported)
{
    assert_refused(context(), &(struct config_path)COPY_PATH(BOTH, PAGEABLE, KERNEL, 64, 0), ENOTSUP, "pageable");
    assert_refused(context(), &(struct config_path)LATENCY_PATH(SHARED, 32769), ENOTSUP, "32 KiB");
    assert_refused(context(), &(struct config_path)SERVICE_PATH(WAKE, "magma-ofb", 64), ENOTSUP, "serial");
    ck_assert_int_eq(fake.held, 0);
}
END_TEST

START_TEST(figures_are_in_their_units)
{
    ck_assert_double_eq(assert_measured(context(), &(struct config_path)ACCESS_PATH(COALESCED, 1, 8192)).median,
                        8192e6);
    ck_assert_double_eq(assert_measured(context(), &(struct config_path)LATENCY_PATH(GLOBAL, 4096)).median, 250);
}
END_TEST

START_TEST(only_a_neighbour_that_takes_whole_time_slices_is_contention)
{
    struct error error;

    fake.preempted_ns = 300 * MICROSECOND;
    ck_assert_int_eq(measure_gpu_is_contended(context(), &error), 0);
    fake.preempted_ns = 4 * MILLISECOND;
    ck_assert_int_eq(measure_gpu_is_contended(context(), &error), 1);
    ck_assert_int_eq(fake.held, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, every_path_passes_and_gives_everything_back);
    tcase_add_test(tests, a_failed_allocation_leaves_nothing_behind);
    tcase_add_test(tests, one_wrong_byte_is_reported_with_its_offset);
    tcase_add_loop_test(tests, work_that_never_ends_meets_the_deadline_and_keeps_its_memory, 0, COPY_AND_REQUEST);
    tcase_add_loop_test(tests, a_cuda_error_is_passed_on, 0, COPY_AND_REQUEST);
    tcase_add_loop_test(tests, a_slow_path_is_not_taken_for_a_hung_gpu, 0, COPY_AND_REQUEST);
    tcase_add_test(tests, paths_that_cannot_exist_are_not_supported);
    tcase_add_test(tests, figures_are_in_their_units);
    tcase_add_test(tests, only_a_neighbour_that_takes_whole_time_slices_is_contention);
}

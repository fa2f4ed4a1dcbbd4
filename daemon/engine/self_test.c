/* Known answers on every engine: all of them before the daemon is ready, then one at a time among the clients' work.
 * They run in the daemon's own memory, so that nothing a client writes can count against the GPU. */
#include "daemon/engine/core.h"

#include "daemon/base/clock.h"
#include "daemon/base/events.h"
#include "daemon/base/log.h"
#include "daemon/base/macros.h"
#include "daemon/gost/crypt.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* A case runs once a second on an engine in use, and more often on a GPU that moves so much that it costs nothing. */
#define INTERVAL_NS SECOND
#define BUSY_GPU_INTERVAL_NS (100 * MILLISECOND)
enum { BUSY_GPU_BYTES = 200 * LONG_MESSAGE_BYTES };

/* Each algorithm, both ways, as a stream and as a batch. */
enum { CASES = 4 * GOST_ALGORITHMS, OUTPUT_AT = SELF_TEST_BYTES / 2 };

static ssize_t timed_crypt(const struct gost_impl *impl, const struct gost_algorithm *algorithm, bool decrypt,
                           uint8_t *out, const uint8_t *in, size_t size, double *fastest_ns_per_byte)
{
    struct gost_stream stream;
    struct error ignored;

    known_stream_start(&stream, impl, algorithm, decrypt);
    uint64_t start = now_ns();
    ssize_t result = gost_crypt(&stream, GOST_LAST, out, in, size, &ignored);
    double ns_per_byte = (double)(now_ns() - start) / (double)size;
    if (*fastest_ns_per_byte == 0 || ns_per_byte < *fastest_ns_per_byte)
        *fastest_ns_per_byte = ns_per_byte;
    return result;
}

/* Leaves the algorithm's ciphertext in the self-test. */
static int check_cpu(struct engine *engine, const struct gost_algorithm *algorithm, struct error *error)
{
    struct self_test *test = &engine->self_test;
    double *speeds = engine->router.cpu_ns_per_byte[algorithm - gost_algorithms];
    uint8_t back[KNOWN_MESSAGE_BYTES + BLOCK_BYTES_MAX];

    ssize_t size =
        timed_crypt(engine->cpu, algorithm, false, test->ciphertext, test->plaintext, KNOWN_MESSAGE_BYTES, &speeds[0]);
    bool right = size > 0 && known_answer_of(test->ciphertext, (size_t)size) == algorithm->known_answer;
    test->plaintext_size = KNOWN_MESSAGE_BYTES;
    test->ciphertext_size = (size_t)size;
    if (right && !gost_is_mac(algorithm))
        right = timed_crypt(engine->cpu, algorithm, true, back, test->ciphertext, test->ciphertext_size, &speeds[1]) ==
                    KNOWN_MESSAGE_BYTES &&
                memcmp(back, test->plaintext, KNOWN_MESSAGE_BYTES) == 0;
    if (!right)
        return fail(error, EIO, "the CPU's %s code gave a wrong answer for %s", engine->cpu->name, algorithm->name);
    return 0;
}

int self_test_cpu(struct engine *engine, struct error *error)
{
    int r = 0;

    for (size_t at = 0; at < LONG_MESSAGE_BYTES; at += KNOWN_MESSAGE_BYTES)
        known_message_fill(engine->self_test.plaintext + at);
    for (size_t i = 0; r == 0 && i < 2 * GOST_ALGORITHMS; i++) /* Twice, for a warm time. */
        r = check_cpu(engine, &gost_algorithms[i / 2], error);
    return r;
}

static bool gpu_answer_is_right(struct self_test *test)
{
    struct task *task = &test->task;
    struct error ignored;
    const uint8_t *expected = task->stream.decrypt ? test->plaintext : test->ciphertext;
    size_t size = task->stream.decrypt ? test->plaintext_size : test->ciphertext_size;

    if (task->kind == TASK_BATCH ? test->result < 0 : gost_plan_finish(&task->stream, &task->piece, &ignored) < 0)
        return false;
    return memcmp(task->out.host, expected, size) == 0;
}

static void on_gpu_news(struct task *task)
{
    struct self_test *test = CONTAINER_OF(task, struct self_test, task);
    struct error reason;

    if (!task->done)
        return;
    test->running = false;
    if (task->result < 0)
        return;
    if (gpu_answer_is_right(test)) {
        test->passed_on_gpu++;
        return;
    }
    error_set(&reason, "it gave a wrong answer for %s", task->stream.algorithm->name);
    engine_fail_gpu(task->engine, reason.text);
}

/* The GPU has other code for long runs. The CPU, which has just given the known answer, says what they should yield. */
static void lengthen_message(struct engine *engine, const struct gost_algorithm *algorithm)
{
    struct self_test *test = &engine->self_test;
    struct gost_stream stream;
    struct error ignored;

    known_stream_start(&stream, engine->cpu, algorithm, false);
    test->plaintext_size = LONG_MESSAGE_BYTES;
    test->ciphertext_size =
        (size_t)gost_crypt(&stream, GOST_LAST, test->ciphertext, test->plaintext, LONG_MESSAGE_BYTES, &ignored);
}

static void start_on_gpu(struct engine *engine, const struct gost_algorithm *algorithm, bool decrypt, bool batch)
{
    struct self_test *test = &engine->self_test;

    if (!batch && gost_is_parallel(algorithm, false))
        lengthen_message(engine, algorithm);
    size_t size = decrypt ? test->ciphertext_size : test->plaintext_size;
    memcpy(test->buffer.host, decrypt ? test->ciphertext : test->plaintext, size);
    memset(test->buffer.host + OUTPUT_AT, 0, OUTPUT_AT);
    test->message = (struct task_message){ .in_size = (uint32_t)size };
    memcpy(test->message.iv, test->plaintext, sizeof test->message.iv);
    test->result = 0;
    test->task = (struct task){
        .kind = batch ? TASK_BATCH : TASK_PIECE,
        .wanted = ENGINE_GPU,
        .in = test->buffer,
        .out = { test->buffer.host + OUTPUT_AT, test->buffer.address + OUTPUT_AT },
        .piece = { .part = GOST_LAST, .size = batch ? 0 : size },
        .messages = &test->message,
        .message_count = batch,
        .results = &test->result,
        .on_news = on_gpu_news,
    };
    known_stream_start(&test->task.stream, engine->cpu, algorithm, decrypt);
    test->running = true;
    task_start(engine, &test->task);
}

static void run_next_case(struct engine *engine, bool on_gpu)
{
    unsigned number = engine->self_test.next_case++ % CASES;
    const struct gost_algorithm *algorithm = &gost_algorithms[number % GOST_ALGORITHMS];
    bool decrypt = number / GOST_ALGORITHMS & 1, batch = number / GOST_ALGORITHMS & 2;
    struct error error;

    if (check_cpu(engine, algorithm, &error) < 0) {
        log_event(LOG_CRIT, EVENT_CPU_FAILED, NULL, "%s; stopping, since no answer can be trusted", error.text);
        abort();
    }
    if (on_gpu && engine->gpu_state == GPU_ACTIVE && gost_is_parallel(algorithm, decrypt))
        start_on_gpu(engine, algorithm, decrypt, batch);
}

int self_test_gpu(struct engine *engine)
{
    int r = 0;

    for (unsigned i = 0; r >= 0 && i < CASES; i++)
        for (run_next_case(engine, true); r >= 0 && engine->self_test.running;)
            r = engine_turn(engine);
    return r;
}

void self_test_if_due(struct engine *engine, enum engine_kind used, uint64_t now)
{
    struct self_test *test = &engine->self_test;
    bool on_gpu = used == ENGINE_GPU;
    bool busy = on_gpu && engine->counts[1].bytes - test->last_gpu_bytes >= BUSY_GPU_BYTES;

    /* The GPU has its own clock, or a client that keeps the CPU busy could spare it every test. */
    if (test->running || now - test->last_ns[on_gpu] < (busy ? BUSY_GPU_INTERVAL_NS : INTERVAL_NS))
        return;
    test->last_ns[on_gpu] = now;
    if (on_gpu)
        test->last_gpu_bytes = engine->counts[1].bytes;
    run_next_case(engine, on_gpu);
}

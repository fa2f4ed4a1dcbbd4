/* libgostd's batches, and its requests in flight. */
#include "tests/support/client.h"
#include "tests/support/library_data.h"

#include <poll.h>

enum { MESSAGES = GOSTD_BATCH_MAX + 76, STRIDE = 400, PIECE = GOSTD_INLINE_MAX / 4 };

static struct gostd_message messages[MESSAGES];
static uint8_t plain_memory[3][TEST_SLOT_SIZE];

static uint8_t *memory(size_t index, bool in_slot)
{
    return in_slot ? lease() : plain_memory[index];
}

/* Messages of many sizes, each with an IV of its own and, in MGM, associated data. */
static void make_messages(const struct gost_algorithm *algorithm, size_t count, uint8_t *in, uint8_t *out)
{
    static uint8_t ivs[MESSAGES][16];
    memcpy(in, sample, SAMPLE_SIZE);
    for (size_t i = 0; i < count; i++) {
        memcpy(ivs[i] + 1, sample + i, sizeof ivs[i] - 1);
        messages[i] = (struct gostd_message){
            .iv = ivs[i],
            .iv_size = gost_iv_size(algorithm),
            .aad = in + i,
            .aad_size = algorithm->mode == GOST_MGM ? i % 37 : 0,
            .in = in + i * STRIDE,
            .in_size = gost_needs_whole_blocks(algorithm) && !algorithm->pads ? i % 20 * 16 : 1 + i * 13 % 350,
            .out = out + i * STRIDE,
        };
    }
}

static void assert_encrypted(const char *algorithm, const struct gostd_message *message)
{
    static uint8_t want[GOSTD_MESSAGE_MAX + GOSTD_MARGIN];
    struct gostd_options options = options_for(algorithm, 0);
    options.iv = message->iv;
    size_t size = expect(&options, message->aad, message->aad_size, message->in, message->in_size, want);
    ck_assert_msg(message->result == (int64_t)size && memcmp(message->out, want, size) == 0, "%s: message %td is wrong",
                  algorithm, message - messages);
}

/* Makes each message's output its input, to be decrypted into `out`. */
static void turn_around(size_t count, uint8_t *out)
{
    for (size_t i = 0; i < count; i++) {
        messages[i].in = messages[i].out;
        messages[i].in_size = (size_t)messages[i].result;
        messages[i].out = out + i * STRIDE;
    }
}

START_TEST(a_batch_gives_each_message_its_own_bytes)
{
    const struct gost_algorithm *algorithm = &gost_algorithms[_i / 2];
    size_t count = algorithm->mode == GOST_MGM ? MESSAGES : 40;
    uint8_t *in = memory(0, _i % 2), *out = memory(1, _i % 2);
    make_messages(algorithm, count, in, out);

    assert_ok(gostd_batch(stream_for(connection, algorithm->name, GOSTD_IV_LATER), messages, count));
    for (size_t i = 0; i < count; i++)
        assert_encrypted(algorithm->name, &messages[i]);
    if (gost_is_mac(algorithm))
        return;

    turn_around(count, out);
    assert_ok(gostd_batch(stream_for(connection, algorithm->name, GOSTD_IV_LATER | GOSTD_DECRYPT), messages, count));
    for (size_t i = 0; i < count; i++)
        ck_assert(messages[i].result >= 0 &&
                  memcmp(out + i * STRIDE, in + i * STRIDE, (size_t)messages[i].result) == 0);
}
END_TEST

START_TEST(one_bad_message_spoils_no_other)
{
    enum { COUNT = 20, BAD = 7 };
    const char *algorithm = _i & 2 ? "kuznyechik-cbc" : "kuznyechik-mgm";
    uint8_t *in = memory(0, _i % 2), *secret = memory(1, _i % 2), *out = memory(2, _i % 2);
    make_messages(gost_algorithm_find(algorithm), COUNT, in, secret);
    size_t bad_size = messages[BAD].in_size;
    assert_ok(gostd_batch(stream_for(connection, algorithm, GOSTD_IV_LATER), messages, COUNT));

    turn_around(COUNT, out);
    secret[BAD * STRIDE + messages[BAD].in_size - 17] ^= 0x80; /* In CBC, that spoils the padding's last byte. */
    int failure = _i & 2 ? -EILSEQ : -EBADMSG;
    assert_result(gostd_batch(stream_for(connection, algorithm, GOSTD_IV_LATER | GOSTD_DECRYPT), messages, COUNT),
                  failure);

    ck_assert_int_eq(messages[BAD].result, failure);
    ck_assert_mem_eq(messages[BAD].out, (uint8_t[STRIDE]){ 0 }, bad_size);
    for (size_t i = 0; i < COUNT; i++)
        ck_assert(i == BAD || (messages[i].result == (int64_t)(1 + i * 13) &&
                               memcmp(messages[i].out, in + i * STRIDE, 1 + i * 13) == 0));
}
END_TEST

START_TEST(a_message_may_be_as_long_as_its_limit_and_no_longer)
{
    gostd_stream *stream = stream_for(connection, "magma-mgm", GOSTD_IV_LATER);
    uint8_t *in = memory(0, _i), *out = memory(1, _i);
    make_messages(gost_algorithm_find("magma-mgm"), 3, in, out);
    for (size_t i = 0; i < 3; i++) {
        messages[i].in_size = GOSTD_MESSAGE_MAX - messages[i].aad_size;
        messages[i].out = out + i * GOSTD_INLINE_MAX;
    }
    assert_ok(gostd_batch(stream, messages, 3));
    for (size_t i = 0; i < 3; i++)
        assert_encrypted("magma-mgm", &messages[i]);

    messages[1].in_size++;
    assert_result(gostd_batch(stream, messages, 3), -EMSGSIZE);
}
END_TEST

static struct gostd_request piece(gostd_stream *stream, const uint8_t *in, uint8_t *out, size_t size, uint64_t flags)
{
    return (struct gostd_request){ .size = sizeof(struct gostd_request),
                                   .stream = stream,
                                   .user = out,
                                   .flags = flags,
                                   .in = in,
                                   .in_size = size,
                                   .out = out,
                                   .out_room = size + (flags & GOSTD_LAST ? GOSTD_MARGIN : 0) };
}

static void submit(struct gostd_request request)
{
    assert_ok(gostd_submit(&request));
}

/* Waits as an event loop does. */
static struct gostd_completion complete(const void *user, int result)
{
    struct gostd_completion completion = { .size = sizeof completion };
    int r;
    while ((r = gostd_complete(connection, 0, &completion)) == 0)
        ck_assert_int_eq(poll(&(struct pollfd){ .fd = gostd_fd(connection), .events = POLLIN }, 1, 100000), 1);
    assert_result(r, 1);
    assert_result(completion.result, result);
    ck_assert_ptr_eq(completion.user, user);
    return completion;
}

START_TEST(requests_in_flight_complete_in_order)
{
    struct gostd_options options = options_for(_i & 2 ? "kuznyechik-mgm" : "magma-ctr-acpkm", 0);
    gostd_stream *stream = stream_for(connection, options.algorithm, 0);
    uint8_t *in = memcpy(memory(0, _i % 2), sample, SAMPLE_SIZE), *out = memory(1, _i % 2);

    for (size_t i = 0; i < GOSTD_DEPTH_MAX; i++)
        submit(piece(stream, in + i * PIECE, out + i * PIECE, PIECE, i == GOSTD_DEPTH_MAX - 1 ? GOSTD_LAST : 0));
    struct gostd_request one_too_many = piece(stream, in, out, 16, 0);
    assert_result(gostd_submit(&one_too_many), -EBUSY);

    size_t total = 0;
    for (size_t i = 0; i < GOSTD_DEPTH_MAX; i++) {
        struct gostd_completion completion = complete(out + i * PIECE, 0);
        ck_assert_uint_eq(completion.engine, options.engine == GOSTD_ENGINE_GPU ? GOSTD_ENGINE_GPU : GOSTD_ENGINE_CPU);
        total += completion.out_size;
    }
    assert_output(&options, sample, GOSTD_DEPTH_MAX * PIECE, out, total);
    assert_result(gostd_complete(connection, 1, &(struct gostd_completion){ .size = sizeof(struct gostd_completion) }),
                  0);
}
END_TEST

/* More than a socket holds in either direction, so submitting must read answers too. */
START_TEST(the_largest_inline_requests_do_not_deadlock)
{
    static uint8_t out[GOSTD_DEPTH_MAX][GOSTD_INLINE_MAX];
    struct gostd_options options = options_for("magma-ctr", 0);
    gostd_stream *stream = stream_for(connection, options.algorithm, GOSTD_IV_LATER);

    for (size_t i = 0; i < GOSTD_DEPTH_MAX; i++) {
        struct gostd_request request = piece(stream, sample + i, out[i], GOSTD_INLINE_MAX, GOSTD_START);
        request.iv = options.iv, request.iv_size = options.iv_size;
        submit(request);
    }
    for (size_t i = 0; i < GOSTD_DEPTH_MAX; i++)
        assert_output(&options, sample + i, GOSTD_INLINE_MAX, out[i], complete(out[i], 0).out_size);

    struct gostd_request too_large = piece(stream, sample, out[0], GOSTD_INLINE_MAX + 1, 0);
    assert_result(gostd_submit(&too_large), -EMSGSIZE);
}
END_TEST

START_TEST(a_failed_piece_cancels_those_behind_it_and_loses_nothing)
{
    struct gostd_options options = options_for("magma-ecb", 0);
    gostd_stream *stream = stream_for(connection, options.algorithm, 0);
    gostd_stream *other = stream_for(connection, options.algorithm, 0);
    uint8_t *in = memcpy(memory(0, _i), sample, 4096), *out = memory(1, _i);

    submit(piece(stream, in, out, 1024, 0));
    submit(piece(stream, in + 1024, out + 1024, 1023, 0));
    submit(piece(other, in, out + 8192, 1024, 0));
    submit(piece(stream, in + 2048, out + 2048, 2048, GOSTD_LAST));
    complete(out, 0);
    complete(out + 1024, -EILSEQ);
    complete(out + 8192, 0);
    complete(out + 2048, -ECANCELED);

    submit(piece(stream, in + 1024, out + 1024, 3072, GOSTD_LAST));
    assert_output(&options, sample, 4096, out, 1024 + complete(out + 1024, 0).out_size);
}
END_TEST

START_TEST(too_little_room_is_refused_and_not_overrun)
{
    uint8_t *in = memory(0, _i), *out = memory(1, _i);
    struct gostd_request request = piece(stream_for(connection, "kuznyechik-mgm", 0), in, out, 64, GOSTD_LAST);
    request.out_room = 79;

    struct gostd_completion completion = { .size = sizeof completion };
    int r = gostd_submit(&request);
    ck_assert(r < 0 || (gostd_complete(connection, 1, &completion) == 1 && completion.result < 0));
    ck_assert_mem_eq(out + 64, (uint8_t[16]){ 0 }, 16);
}
END_TEST

START_TEST(requests_mix_with_blocking_calls_and_outlive_their_stream)
{
    struct gostd_options options = options_for("magma-mgm", 0);
    gostd_stream *stream = stream_for(connection, options.algorithm, 0);
    gostd_stream *batched = stream_for(connection, options.algorithm, GOSTD_IV_LATER);
    uint8_t out[3][100 + GOSTD_MARGIN];
    make_messages(gost_algorithm_find(options.algorithm), 5, memory(0, _i), memory(1, _i));

    submit(piece(stream, sample, NULL, 21, GOSTD_AAD));
    submit(piece(stream, sample, out[0], 100, GOSTD_LAST));
    submit((struct gostd_request){ .size = sizeof(struct gostd_request),
                                   .stream = batched,
                                   .user = messages,
                                   .messages = messages,
                                   .message_count = 5 });
    size_t made = 0;
    assert_ok(gostd_crypt(connection, &options, sample, 100, out[1], &made));
    assert_output(&options, sample, 100, out[1], made);
    gostd_stream_free(stream);
    gostd_stream_free(batched);

    complete(NULL, 0);
    ck_assert_uint_eq(complete(out[0], 0).out_size, expect(&options, sample, 21, sample, 100, out[2]));
    ck_assert_mem_eq(out[0], out[2], 108);
    complete(messages, 0);
    for (size_t i = 0; i < 5; i++)
        assert_encrypted(options.algorithm, &messages[i]);
}
END_TEST

void add_request_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_batch_gives_each_message_its_own_bytes, 0, 2 * GOST_ALGORITHMS);
    tcase_add_loop_test(tests, one_bad_message_spoils_no_other, 0, 4);
    tcase_add_loop_test(tests, a_message_may_be_as_long_as_its_limit_and_no_longer, 0, 2);
    tcase_add_loop_test(tests, requests_in_flight_complete_in_order, 0, 4);
    tcase_add_test(tests, the_largest_inline_requests_do_not_deadlock);
    tcase_add_loop_test(tests, a_failed_piece_cancels_those_behind_it_and_loses_nothing, 0, 2);
    tcase_add_loop_test(tests, too_little_room_is_refused_and_not_overrun, 0, 2);
    tcase_add_loop_test(tests, requests_mix_with_blocking_calls_and_outlive_their_stream, 0, 2);
}

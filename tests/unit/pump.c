/* gostctl's pump when the GPU fails, against a stand-in for libgostd that keeps the promises of gostd.h and no more. */
#include "tools/gostctl/pump.h"
#include "daemon/base/limits.h"
#include "daemon/base/macros.h"
#include "tests/support/suite.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

enum { TEXT_BYTES = 1500007, SLOT_BYTES = 2 * MIB, TRAILER_BYTES = 7, PIECES_IN_TEXT = 7 };

static uint8_t text[TEXT_BYTES], written[TEXT_BYTES];
static size_t written_size;

static struct {
    struct gostd_request queue[GOSTD_DEPTH_MAX];
    unsigned submitted, completed, cancel_until, executed;
    uint32_t failures; /* Bit N fails the Nth piece that is executed. */
    uint64_t position;
    bool ended;
    uint8_t *slot;
} fake;

static uint8_t keystream(uint64_t position)
{
    return (uint8_t)(position % 251);
}

const char *gostd_last_error(void)
{
    return "the GPU failed";
}

int gostd_stream_describe(gostd_stream *stream, struct gostd_stream_info *info)
{
    (void)stream;
    info->block_size = 1;
    info->trailer_size = TRAILER_BYTES;
    return 0;
}

int gostd_slot_lease(gostd *connection, gostd_slot **ret)
{
    (void)connection;
    ck_assert_ptr_null(fake.slot);
    fake.slot = mmap(NULL, SLOT_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *ret = (gostd_slot *)fake.slot;
    return 0;
}

void *gostd_slot_data(const gostd_slot *slot)
{
    return (void *)slot;
}

size_t gostd_slot_size(const gostd_slot *slot)
{
    (void)slot;
    return SLOT_BYTES;
}

/* The address stays taken, so that any later use faults. */
void gostd_slot_release(gostd_slot *slot)
{
    if (slot)
        mprotect(slot, SLOT_BYTES, PROT_NONE);
    fake.slot = NULL;
}

int gostd_submit(const struct gostd_request *request)
{
    fake.queue[fake.submitted++ % GOSTD_DEPTH_MAX] = *request;
    return 0;
}

static int execute(const struct gostd_request *request, size_t *ret_size)
{
    if (fake.completed <= fake.cancel_until)
        return -ECANCELED;
    if (fake.failures >> fake.executed++ & 1) {
        memset(request->out, 0xee, request->out_room);
        fake.cancel_until = fake.submitted;
        return -EAGAIN;
    }
    ck_assert(!fake.ended);
    fake.ended = request->flags & GOSTD_LAST;
    ck_assert(!fake.ended || request->in_size >= TRAILER_BYTES);
    for (size_t i = 0; i < request->in_size; i++)
        ((uint8_t *)request->out)[i] = ((const uint8_t *)request->in)[i] ^ keystream(fake.position++);
    *ret_size = request->in_size;
    return 0;
}

/* Nothing is ready until it is waited for, so every lane fills. */
int gostd_complete(gostd *connection, int wait, struct gostd_completion *completion)
{
    (void)connection;
    if (!wait || fake.completed == fake.submitted)
        return 0;
    completion->result = execute(&fake.queue[fake.completed++ % GOSTD_DEPTH_MAX], &completion->out_size);
    return 1;
}

static int collect(void *context, const void *data, size_t size, struct error *error)
{
    (void)context, (void)error;
    if (size > sizeof written - written_size)
        return -ENOSPC;
    memcpy(written + written_size, data, size);
    written_size += size;
    return 0;
}

/* Whatever the result, what was written must be right. */
static int pump_text(uint32_t failures)
{
    struct input input = { .fd = memfd_create("text", 0), .name = "text" };
    struct progress progress = { .next_draw_ns = NEVER };
    struct error error;
    size_t wrong = 0;

    memset(&fake, 0, sizeof fake);
    fake.failures = failures;
    written_size = 0;
    fill_random(text, sizeof text, &(uint64_t){ failures });
    ck_assert_int_eq(pwrite(input.fd, text, sizeof text, 0), sizeof text);
    int r = pump_message(NULL, NULL, &input, (struct sink){ collect, NULL }, &progress, &error);
    input_close(&input);
    for (size_t i = 0; i < written_size; i++)
        wrong += written[i] != (text[i] ^ keystream(i));
    ck_assert_uint_eq(wrong, 0);
    ck_assert_uint_eq(progress.done, written_size);
    ck_assert_ptr_null(fake.slot);
    return r;
}

START_TEST(failures_at_any_piece_lose_nothing)
{
    static const uint32_t patterns[] = { 0x1, 0x3, 0x5, 0xd };

    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        ck_assert_int_eq(pump_text(patterns[i] << _i), 0);
        ck_assert(fake.ended && fake.cancel_until > 0);
        ck_assert_uint_eq(written_size, sizeof text);
    }
}
END_TEST

START_TEST(failures_without_end_are_reported)
{
    ck_assert_int_eq(pump_text(UINT32_MAX << 2), -EAGAIN);
    ck_assert(!fake.ended);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, failures_at_any_piece_lose_nothing, 0, PIECES_IN_TEXT);
    tcase_add_test(tests, failures_without_end_are_reported);
}

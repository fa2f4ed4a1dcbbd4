#include "tools/gostctl/pump.h"

#include "daemon/base/limits.h"
#include "daemon/base/macros.h"
#include "daemon/base/secret.h"
#include "tools/gostctl/client.h"

#include <errno.h>
#include <string.h>

enum {
    LANES = WRITER_QUEUE,
    BUFFERS = 2 * LANES,
    INLINE_BUFFER_BYTES = GOSTD_INLINE_MAX,
    INLINE_MEMORY_BYTES = BUFFERS * INLINE_BUFFER_BYTES,
    SLOT_BUFFER_BYTES_MAX = 2 * MIB, /* Larger pieces only fall out of the caches. */
    HEADROOM_BYTES = 4 * KIB,        /* For padding or a tag; a whole page, so that reads stay aligned. */
    LEASE_AGAIN_BYTES = 64 * MIB,
    RETRIES_MAX = 3,
};

struct pump {
    gostd *connection;
    gostd_stream *stream;
    struct gostd_stream_info info;
    struct input *input;
    struct progress *progress;
    struct writer writer;

    uint8_t *inline_memory;
    gostd_slot *slot;
    uint64_t position, next_lease; /* Bytes submitted; and when a slot is next worth asking for. */
    bool source_is_fast;

    size_t piece_sizes[LANES];
    uint64_t submitted, completed; /* Piece N uses lane N % LANES. */
    bool sent_last;

    /* Read but not submitted: a partial block, or what may turn out to be padding or the tag. */
    uint8_t carry[GOSTD_MARGIN];
    size_t carry_size;

    /* Input that a failed GPU handed back. It is read again before any more. */
    struct replay {
        uint8_t *data;
        size_t size, taken;
    } replay;
    unsigned retries;
};

static size_t buffer_size(const gostd_slot *slot)
{
    return slot ? MIN(gostd_slot_size(slot) / BUFFERS, (size_t)SLOT_BUFFER_BYTES_MAX) : INLINE_BUFFER_BYTES;
}

static uint8_t *lane_input(const struct pump *pump, uint64_t piece)
{
    uint8_t *memory = pump->slot ? gostd_slot_data(pump->slot) : pump->inline_memory;
    return memory + piece % LANES * 2 * buffer_size(pump->slot);
}

static uint8_t *lane_output(const struct pump *pump, uint64_t piece)
{
    return lane_input(pump, piece) + buffer_size(pump->slot);
}

static unsigned in_flight(const struct pump *pump)
{
    return (unsigned)(pump->submitted - pump->completed);
}

static void discard_in_flight(struct pump *pump)
{
    struct gostd_completion completion = { .size = sizeof completion };
    while (gostd_complete(pump->connection, true, &completion) > 0)
        ;
}

/* Takes back every piece from the failed one on, and leaves the slot, where a late write may still land. */
static int rewind_input(struct pump *pump, struct error *error)
{
    const struct replay old = pump->replay;
    size_t size = pump->carry_size + old.size - old.taken;

    discard_in_flight(pump);
    int r = writer_wait(&pump->writer, 0, error);
    if (r < 0)
        return r;
    for (uint64_t piece = pump->completed; piece < pump->submitted; piece++)
        size += pump->piece_sizes[piece % LANES];
    if (size > 0) {
        uint8_t *end = secret_map(size);
        if (!end)
            return fail(error, errno, "cannot allocate memory: %m");
        pump->replay = (struct replay){ .data = end, .size = size };
        for (uint64_t piece = pump->completed; piece < pump->submitted; piece++)
            end = mempcpy(end, lane_input(pump, piece), pump->piece_sizes[piece % LANES]);
        end = mempcpy(end, pump->carry, pump->carry_size);
        if (old.data)
            memcpy(end, old.data + old.taken, old.size - old.taken);
        secret_unmap(old.data, old.size);
    }
    gostd_slot_release(pump->slot);
    pump->slot = NULL;
    pump->submitted = pump->completed;
    pump->carry_size = 0;
    pump->sent_last = false;
    return 0;
}

/* Passes the oldest piece to the writer. Returns 1, or 0 if there was none to pass. */
static int complete_piece(struct pump *pump, bool wait, struct error *error)
{
    struct gostd_completion completion = { .size = sizeof completion };

    int r = client_check(gostd_complete(pump->connection, wait, &completion), error);
    if (r <= 0)
        return r;
    if (completion.result == -EAGAIN && pump->retries++ < RETRIES_MAX)
        return rewind_input(pump, error);
    if (completion.result < 0)
        return client_check(completion.result, error);
    writer_push(&pump->writer, lane_output(pump, pump->completed), completion.out_size);
    progress_add(pump->progress, pump->piece_sizes[pump->completed % LANES]);
    pump->completed++;
    return 1;
}

static int drain(struct pump *pump, struct error *error)
{
    while (in_flight(pump) > 0) {
        int r = complete_piece(pump, true, error);
        if (r < 0)
            return r;
    }
    return writer_wait(&pump->writer, 0, error);
}

/* Without a slot the data goes on inside the socket, so failing to get one is no error. */
static int try_slot(struct pump *pump, struct error *error)
{
    int r = drain(pump, error);
    if (r < 0)
        return r;
    pump->next_lease = pump->position + LEASE_AGAIN_BYTES;
    if (gostd_slot_lease(pump->connection, &pump->slot) == 0 && buffer_size(pump->slot) < INLINE_BUFFER_BYTES) {
        gostd_slot_release(pump->slot);
        pump->slot = NULL;
        pump->next_lease = UINT64_MAX;
    }
    return 0;
}

static bool replaying(const struct pump *pump)
{
    return pump->replay.taken < pump->replay.size;
}

/* Waits for the source only when there is nothing to complete. */
static ssize_t read_source(struct pump *pump, uint8_t *buffer, size_t size, struct error *error)
{
    if (!replaying(pump))
        return input_read(pump->input, buffer, size, in_flight(pump) ? 0 : NEVER, error);
    size = MIN(size, pump->replay.size - pump->replay.taken);
    memcpy(buffer, pump->replay.data + pump->replay.taken, size);
    pump->replay.taken += size;
    return (ssize_t)size;
}

/* How much of `size` bytes may go now, if more are to come. A fast source is also kept aligned for the GPU. */
static size_t cut_piece(const struct pump *pump, size_t size)
{
    size_t step = pump->source_is_fast ? GOSTD_ALIGNMENT : pump->info.block_size;
    return size > pump->info.trailer_size ? ROUND_DOWN(size - pump->info.trailer_size, step) : 0;
}

/* Reads into the next lane and submits it. Returns 1, or 0 if the source had too little. */
static int submit_piece(struct pump *pump, struct error *error)
{
    uint8_t *in = lane_input(pump, pump->submitted);
    size_t room = buffer_size(pump->slot), capacity = room - HEADROOM_BYTES;

    memcpy(in, pump->carry, pump->carry_size);
    ssize_t count = read_source(pump, in + pump->carry_size, capacity - pump->carry_size, error);
    if (count < 0)
        return count == -EINTR && in_flight(pump) ? 0 : (int)count; /* A signal is met again once all is done. */

    size_t size = pump->carry_size + (size_t)count;
    bool last = pump->input->ended && !replaying(pump);
    pump->source_is_fast = size == capacity;
    size_t piece_size = last ? size : cut_piece(pump, size);
    pump->carry_size = size - piece_size;
    memcpy(pump->carry, in + piece_size, pump->carry_size);
    if (piece_size == 0 && !last)
        return 0;

    const struct gostd_request request = {
        .size = sizeof request,
        .stream = pump->stream,
        .flags = last ? GOSTD_LAST : 0,
        .in = in,
        .in_size = piece_size,
        .out = lane_output(pump, pump->submitted),
        .out_room = room,
    };
    int r = client_check(gostd_submit(&request), error);
    if (r < 0)
        return r;
    pump->piece_sizes[pump->submitted++ % LANES] = piece_size;
    pump->position += piece_size;
    pump->sent_last = last;
    return 1;
}

static int step(struct pump *pump, struct error *error)
{
    if (pump->sent_last || in_flight(pump) == LANES)
        return complete_piece(pump, true, error);
    if (!pump->slot && pump->source_is_fast && pump->position >= pump->next_lease)
        return try_slot(pump, error);

    int r = writer_wait(&pump->writer, LANES - 1 - in_flight(pump), error);
    if (r >= 0)
        r = submit_piece(pump, error);
    return r < 0 ? r : complete_piece(pump, r == 0, error);
}

static int run(struct pump *pump, struct sink sink, struct error *error)
{
    int r = writer_start(&pump->writer, sink, error);
    if (r < 0)
        return r;
    while (r >= 0 && (!pump->sent_last || in_flight(pump) > 0))
        r = step(pump, error);
    if (r >= 0)
        r = writer_wait(&pump->writer, 0, error);
    writer_stop(&pump->writer);
    discard_in_flight(pump);
    return r;
}

int pump_message(gostd *connection, gostd_stream *stream, struct input *input, struct sink sink,
                 struct progress *progress, struct error *error)
{
    struct pump pump = {
        .connection = connection,
        .stream = stream,
        .info.size = sizeof pump.info,
        .input = input,
        .progress = progress,
    };

    int r = client_check(gostd_stream_describe(stream, &pump.info), error);
    if (r < 0)
        return r;
    pump.inline_memory = secret_map(INLINE_MEMORY_BYTES);
    if (!pump.inline_memory)
        return fail(error, errno, "cannot allocate memory: %m");
    r = run(&pump, sink, error);
    gostd_slot_release(pump.slot);
    secret_unmap(pump.inline_memory, INLINE_MEMORY_BYTES);
    secret_unmap(pump.replay.data, pump.replay.size);
    return r;
}

/* seal_speed KEY_NAME cpu|gpu SECONDS stream|sealer - seals through libgostd with no copy, as fast as a program can:
 * with a sealing stream on several slots, or with a sealer, which has one.
 *
 * The start and the end of the run are kept, and opened afterwards as a file with its middle missing. */
#include "daemon/base/clock.h"
#include "daemon/base/macros.h"
#include "tools/libgostd/gostd.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEPTH = 4,
    SHIFT_BYTES = 512 - 16, /* Puts the ciphertext behind each head on a line of the GPU's stores. */
    WARM_UP_BYTES = 8 << 20,
};

struct lane {
    uint8_t *in, *out;
    size_t out_size;
};

struct run {
    gostd *connection;
    gostd_stream *stream;
    struct lane lanes[DEPTH];
    size_t lane_count, piece_size;
    uint64_t submitted, completed;
    uint64_t total; /* Bytes sealed. */
    bool keeping;
    FILE *sample;
};

static _Noreturn void give_up(const char *why)
{
    fprintf(stderr, "seal_speed: %s\n", why);
    exit(EXIT_FAILURE);
}

static void check(int result)
{
    if (result < 0)
        give_up(gostd_last_error());
}

static void lease_lanes(struct run *run)
{
    for (gostd_slot *slot; run->lane_count < DEPTH && gostd_slot_lease(run->connection, &slot) == 0;) {
        struct lane *lane = &run->lanes[run->lane_count++];
        size_t half = MIN(gostd_slot_size(slot) / 2, (size_t)(GOSTD_BATCH_MAX - 1) * GOSTD_SEALED_CHUNK_SIZE);

        run->piece_size = ROUND_DOWN(2 * half - gostd_sealed_room(half) - SHIFT_BYTES, GOSTD_SEALED_CHUNK_SIZE);
        *lane =
            (struct lane){ .in = gostd_slot_data(slot), .out = (uint8_t *)gostd_slot_data(slot) + half + SHIFT_BYTES };
        for (size_t i = 0; i < run->piece_size; i++)
            lane->in[i] = (uint8_t)(i % 251);
    }
    if (run->lane_count == 0 || run->piece_size == 0)
        give_up("needs a free slot of at least 256 KiB");
}

static void submit(struct run *run, bool last)
{
    struct lane *lane = &run->lanes[run->submitted++ % run->lane_count];

    check(gostd_submit(&(struct gostd_request){ .size = sizeof(struct gostd_request),
                                                .stream = run->stream,
                                                .user = lane,
                                                .flags = last ? GOSTD_LAST : 0,
                                                .in = lane->in,
                                                .in_size = run->piece_size,
                                                .out = lane->out,
                                                .out_room = gostd_sealed_room(run->piece_size) }));
}

static const struct lane *complete(struct run *run)
{
    struct gostd_completion completion = { .size = sizeof completion };

    check(gostd_complete(run->connection, true, &completion));
    check(completion.result);
    run->completed++;
    struct lane *lane = completion.user;
    lane->out_size = completion.out_size;
    return lane;
}

static void keep(struct run *run, const void *data, size_t size)
{
    if (fwrite(data, 1, size, run->sample) != size || fflush(run->sample) != 0)
        give_up("cannot write a temporary file");
}

/* `pattern` repeats throughout the plaintext. */
static void verify(const struct run *run, const uint8_t *pattern, size_t period, size_t least_kept)
{
    const struct gostd_seal_options options = { .size = sizeof options,
                                                .flags = GOSTD_SALVAGE,
                                                .engine = GOSTD_ENGINE_CPU };
    const struct gostd_file file = { .size = sizeof file, .fd = fileno(run->sample) };
    gostd_opener *opener;
    size_t size = 1, verified = 0;

    rewind(run->sample);
    check(gostd_opener_new(run->connection, &options, &file, &opener));
    while (size > 0) {
        const void *text;
        int r = gostd_opener_view(opener, SIZE_MAX, &text, &size);

        if (r == -EBADMSG)
            continue;
        check(r);
        if (memcmp(text, pattern + (gostd_opener_tell(opener) - size) % period, size) != 0)
            give_up("what was opened is not what was sealed");
        verified += size;
    }
    if (verified < least_kept || gostd_opener_tell(opener) != run->total)
        give_up("what was sealed does not open");
    gostd_opener_free(opener);
}

static double measure_stream(struct run *run, const struct gostd_seal_options *options, double seconds)
{
    uint8_t header[GOSTD_SEALED_HEADER_SIZE];

    check(gostd_seal_stream_new(run->connection, options, header, &run->stream));
    keep(run, header, sizeof header);
    lease_lanes(run);
    submit(run, false); /* Untimed: it also wakes the engine. */
    const struct lane *lane = complete(run);
    keep(run, lane->out, lane->out_size);

    uint64_t start_ns = now_ns(), end_ns = start_ns + (uint64_t)(seconds * SECOND);
    for (bool last = false; !last || run->completed < run->submitted;) {
        if (!last && run->submitted - run->completed < run->lane_count) {
            last = now_ns() >= end_ns;
            submit(run, last);
        } else {
            lane = complete(run);
        }
    }
    double elapsed = (double)(now_ns() - start_ns) / SECOND;
    keep(run, lane->out, lane->out_size);
    run->total = run->completed * run->piece_size;
    verify(run, run->lanes[0].in, run->piece_size, 2 * run->piece_size);
    return (double)(run->total - run->piece_size) / elapsed;
}

static int64_t keep_or_drop(void *user, const void *data, size_t size)
{
    struct run *run = user;

    if (run->keeping)
        keep(run, data, size);
    return (int64_t)size;
}

/* The sealer's buffers start as zeros, and nothing changes them. */
static void commit_buffer(struct run *run, gostd_sealer *sealer)
{
    void *buffer;

    check(gostd_sealer_reserve(sealer, &buffer, &run->piece_size));
    check(gostd_sealer_commit(sealer, run->piece_size));
    run->total += run->piece_size;
}

static double measure_sealer(struct run *run, const struct gostd_seal_options *options, double seconds)
{
    static const uint8_t zeros[GOSTD_SEALED_CHUNK_SIZE];
    const struct gostd_file file = { .size = sizeof file, .user = run, .write = keep_or_drop };
    gostd_sealer *sealer;

    run->keeping = true;
    check(gostd_sealer_new(run->connection, options, &file, &sealer));
    while (run->total < WARM_UP_BYTES)
        commit_buffer(run, sealer);
    check(gostd_sealer_flush(sealer));
    run->keeping = false;

    uint64_t untimed = run->total, start_ns = now_ns();
    while (now_ns() - start_ns < (uint64_t)(seconds * SECOND))
        commit_buffer(run, sealer);
    check(gostd_sealer_flush(sealer));
    double speed = (double)(run->total - untimed) * SECOND / (double)(now_ns() - start_ns);

    run->keeping = true;
    commit_buffer(run, sealer);
    check(gostd_sealer_finish(sealer));
    gostd_sealer_free(sealer);
    verify(run, zeros, 1, untimed + run->piece_size);
    return speed;
}

static bool is_one_of(const char *word, const char *first, const char *second)
{
    return strcmp(word, first) == 0 || strcmp(word, second) == 0;
}

int main(int argc, char **argv)
{
    double seconds = argc == 5 ? strtod(argv[3], NULL) : 0;

    if (!(seconds > 0) || !is_one_of(argv[2], "cpu", "gpu") || !is_one_of(argv[4], "stream", "sealer"))
        give_up("usage: seal_speed KEY_NAME cpu|gpu SECONDS stream|sealer");

    const struct gostd_seal_options options = {
        .size = sizeof options,
        .key_name = argv[1],
        .engine = strcmp(argv[2], "gpu") == 0 ? GOSTD_ENGINE_GPU : GOSTD_ENGINE_CPU,
    };
    struct run run = { .sample = tmpfile() };

    if (!run.sample)
        give_up("cannot create a temporary file");
    check(gostd_connect(NULL, &run.connection));
    double speed = (strcmp(argv[4], "stream") == 0 ? measure_stream : measure_sealer)(&run, &options, seconds);
    printf("{\"bytes_per_second\": %.0f}\n", speed);
    gostd_disconnect(run.connection);
    return EXIT_SUCCESS;
}

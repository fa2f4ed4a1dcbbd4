/* A client that asks for the same work as fast as it can. */
#include "tests/soak/soak.h"

#include "daemon/base/clock.h"
#include "daemon/base/macros.h"

#include <string.h>

/* One input under two IVs, in turn. The depth is odd, so an output that was left alone is a wrong one. */
enum { VARIANTS = 2 };

void steady_client(size_t index, size_t size, size_t depth)
{
    static uint8_t answers[VARIANTS][TEXT_MAX];
    struct gostd_options options = options_for(gost_algorithm_find("magma-ctr"));
    struct sample samples[VARIANTS];
    gostd *connection = connect_or_end();
    gostd_slot *slot = lease_checked(connection);
    gostd_stream *stream;

    options.flags = GOSTD_IV_LATER;
    options.engine = engine_under_test;
    expect_true(slot, "no slot is free");
    expect_success(gostd_stream_new(connection, &options, &stream), "opening a stream");

    uint8_t *in = memcpy(gostd_slot_data(slot), random_bytes(size), size);
    for (size_t v = 0; v < VARIANTS; v++) {
        samples[v] = sample_make(&options, size, answers[v]);
        for (size_t i = 0; i < size; i++) /* From the sample's own input to ours. */
            answers[v][i] ^= samples[v].in[i] ^ in[i];
    }

    for (size_t turn = 0;; turn++) {
        uint8_t *out = in + (1 + turn % depth) * size;
        struct gostd_request request = {
            .size = sizeof request,
            .stream = stream,
            .flags = GOSTD_START | GOSTD_LAST,
            .iv = samples[turn % VARIANTS].iv,
            .iv_size = samples[turn % VARIANTS].iv_size,
            .in = in,
            .in_size = size,
            .out = out,
            .out_room = size,
        };
        uint64_t start = now_ns();
        expect_success(gostd_submit(&request), "submitting");
        if (turn + 1 < depth)
            continue;

        size_t oldest = turn + 1 - depth, out_size = complete_or_end(connection);
        uint64_t steps = (now_ns() - start) / LATENCY_STEP_NS;
        if (depth == 1)
            tally->latencies[MIN(steps, LATENCY_STEPS - 1U)]++;
        sample_check(&samples[oldest % VARIANTS], in + (1 + oldest % depth) * size, out_size, "a steady request");
        tally->steady_answers[index]++;
    }
}

/* pass.h - one call's way through memory, for modes.h. */
#pragma once

#include "daemon/gost/simd/counters.h"
#include "daemon/gost/simd/planes.h"

/* The cipher maps the counters, and the input is added; or without them it maps the input. */
struct pass {
    const struct gost_key *key;
    bool decrypt, counting;
    struct counters counters;
};

INLINE void gather(const struct pass *pass, vec *blocks, size_t count, const uint8_t *in)
{
    UNROLLED
    for (size_t i = 0; i < count; i++)
        blocks[i] = vec_shuffle(vec_load(in + i * VEC_BYTES), byte_order(pass->key));
}

INLINE void scatter(const struct pass *pass, const vec *blocks, size_t count, uint8_t *out, const uint8_t *in)
{
    vec order = byte_order(pass->key);

    UNROLLED
    for (size_t i = 0; i < count; i++) {
        vec bytes = vec_shuffle(blocks[i], order);
        vec_store(out + i * VEC_BYTES, pass->counting && in ? bytes ^ vec_load(in + i * VEC_BYTES) : bytes);
    }
}

/* A batch touches memory only at its two ends, too seldom for the processor to fetch ahead by itself. */
INLINE void prefetch(const uint8_t *batch)
{
    UNROLLED
    for (size_t line = 0; line < BATCH_BYTES; line += 64)
        __builtin_prefetch(batch + line);
}

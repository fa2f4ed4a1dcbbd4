/* planes.h - byte slicing. Plane i holds byte i of many blocks, so one shuffle is one S-box for all of them. */
#pragma once

#include "daemon/gost/simd/vec.h"

enum { BATCH_VECS = 16, BATCH_BYTES = BATCH_VECS * VEC_BYTES };

/* Exchanges byte j of vector i with byte i of vector j, in every lane. `out` may be `in`. */
INLINE void transpose(vec out[BATCH_VECS], const vec in[BATCH_VECS])
{
    vec stages[5][BATCH_VECS];

    UNROLLED
    for (size_t i = 0; i < BATCH_VECS; i++)
        stages[0][i] = in[i];
    UNROLLED
    for (size_t stage = 0; stage < 4; stage++) {
        UNROLLED
        for (size_t i = 0; i < 8; i++) {
            stages[stage + 1][2 * i] = vec_zip_low(stages[stage][i], stages[stage][i + 8]);
            stages[stage + 1][2 * i + 1] = vec_zip_high(stages[stage][i], stages[stage][i + 8]);
        }
    }
    UNROLLED
    for (size_t i = 0; i < BATCH_VECS; i++)
        out[i] = stages[4][i];
}

/* Fills a word with each byte of the first lane: a word is broadcast by a load alone, and a byte is not. */
INLINE void spread_bytes(uint32_t words[16], vec bytes)
{
    vec low = vec_zip_low(bytes, bytes), high = vec_zip_high(bytes, bytes);
    vec quarters[4] = { vec_zip_low(low, low), vec_zip_high(low, low), vec_zip_low(high, high),
                        vec_zip_high(high, high) };

    UNROLLED
    for (size_t i = 0; i < 4; i++)
        memcpy(words + 4 * i, &quarters[i], 16);
}

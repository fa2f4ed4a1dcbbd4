/* counters.h - a vector of consecutive counters, as little-endian numbers of BLOCK_BYTES. */
#pragma once

#include "daemon/gost/cipher.h"
#include "daemon/gost/counter.h"
#include "daemon/gost/simd/vec.h"

enum { VEC_BLOCKS = VEC_BYTES / BLOCK_BYTES };

struct counters {
    vec next, step;
    enum gost_counter kind;
};

/* Each half of a block wraps alone; but in CNT, N4's carry comes round. */
INLINE vec add_halves(vec counters, vec step, bool carry_around)
{
    if (BLOCK_BYTES == 16)
        return (vec)((vec64)counters + (vec64)step);

    vec32 sum = (vec32)counters + (vec32)step;
    if (carry_around)
        sum -= (vec32)((vec64)(sum < (vec32)step) & ~(uint64_t)UINT32_MAX);
    return (vec)sum;
}

INLINE struct counters start_counters(enum gost_counter kind, vec first)
{
    static const uint64_t index[8] = { 0, 1, 2, 3, 4, 5, 6, 7 };
    vec64 halves = (vec64)vec_load(index), unit = { 0 }, ahead;
    bool cnt = kind == GOST_COUNT_CNT;

    if (BLOCK_BYTES == 16) {
        unit = (halves & 1) ^ (uint64_t)(kind == GOST_COUNT_RIGHT);
        ahead = halves >> 1 & -unit;
    } else {
        unit += cnt ? (uint64_t)CNT_N4_STEP << 32 | CNT_N3_STEP : kind == GOST_COUNT_LEFT ? (uint64_t)1 << 32 : 1;
        ahead = (halves + (uint64_t)cnt) * unit;
    }
    return (struct counters){ add_halves(first, (vec)ahead, cnt), (vec)(unit * VEC_BLOCKS), kind };
}

INLINE void take_counters(struct counters *counters, vec *blocks, size_t count)
{
    UNROLLED
    for (size_t i = 0; i < count; i++) {
        blocks[i] = counters->next;
        counters->next = add_halves(counters->next, counters->step, counters->kind == GOST_COUNT_CNT);
    }
}

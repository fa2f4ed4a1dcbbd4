/* counter.h - how the counter modes step, by any number of blocks at once. Constant-time. */
#pragma once

#include "daemon/base/bytes.h"

enum { CNT_N3_STEP = 0x01010101, CNT_N4_STEP = 0x01010104 };

/* Adds to one big-endian half of a block, which wraps alone. */
static inline void half_add(uint8_t *half, size_t block_size, uint64_t steps)
{
    if (block_size == 16)
        store_be64(half, load_be64(half) + steps);
    else
        store_be32(half, load_be32(half) + (uint32_t)steps);
}

/* CTR's counter, and MGM's Y. */
static inline void right_half_add(uint8_t *counter, size_t block_size, uint64_t steps)
{
    half_add(counter + block_size / 2, block_size, steps);
}

/* MGM's Z. */
static inline void left_half_add(uint8_t *counter, size_t block_size, uint64_t steps)
{
    half_add(counter, block_size, steps);
}

static inline uint64_t carry_around(uint64_t sum)
{
    return (sum & UINT32_MAX) + (sum >> 32);
}

/* 28147-89's counter. N4 adds with end-around carry, so it can be 2^32 - 1 and never becomes 0. */
static inline void cnt_add(uint8_t counter[8], uint64_t steps)
{
    uint64_t n4 = load_le32(counter + 4) + carry_around(steps) * CNT_N4_STEP;

    store_le32(counter, load_le32(counter) + (uint32_t)steps * CNT_N3_STEP);
    store_le32(counter + 4, (uint32_t)carry_around(carry_around(n4)));
}

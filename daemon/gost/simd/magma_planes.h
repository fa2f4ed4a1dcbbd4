/* magma_planes.h - Magma's batches on byte planes, for processors whose fast shuffle reaches only 16 bytes.
 *
 * A batch is two independent sets of eight planes, since one set would wait on its own chain of borrows. */
#pragma once

#include "daemon/gost/simd/magma.h"

#include "daemon/gost/simd/counters.h"

enum { FEW_STEPS_MAX = 3, SIGN = 0x80 };

/* The key is negated and subtracted, and it and the planes have their sign bits flipped: a borrow is then two signed
 * operations, which every instruction set has. */
struct batch_key {
    const struct magma_sboxes *sboxes;
    const uint8_t *order;
    uint32_t negated[8 * 4];
};

INLINE void prepare_batch(struct batch_key *batch, const struct gost_key *key, bool decrypt)
{
    batch->sboxes = &simd_tables.magma[key->sbox].planes;
    batch->order = key_order[decrypt];
    for (size_t i = 0; i < 8; i += 4)
        spread_bytes(batch->negated + 4 * i, (vec)(-(vec32)vec_lanes(key->words + i)) ^ SIGN);
}

INLINE void plane_round(const struct magma_sboxes *sboxes, const uint32_t negated[4], const vec source[4],
                        vec target[4])
{
    vec low[4], high[4], borrow = { 0 };

    UNROLLED
    for (size_t i = 0; i < 4; i++) {
        vec key = vec_words(negated[i]), sum = source[i] - key + borrow;
        borrow = (vec)(i == 0 ? (vec_signed)key > (vec_signed)source[i]
                              : (vec_signed)vec_subtract_saturating(key, source[i]) > (vec_signed)borrow);
        low[i] = vec_lookup(sboxes->low[i], sum & 15);
        high[i] = vec_lookup(sboxes->high[i], vec_high_nibbles(sum));
    }
    /* The rotation by 11: the tables turned each byte by 3, and its three wrapped bits go one plane further. */
    UNROLLED
    for (size_t i = 0; i < 4; i++)
        target[i] =
            vec_xor3(target[i], low[(i + 3) % 4], vec_select(vec_bytes(7), high[(i + 2) % 4], high[(i + 3) % 4]));
}

static void map_batch(const struct batch_key *batch, vec blocks[BATCH_VECS])
{
    vec planes[BATCH_VECS], exchanged[BATCH_VECS];

    transpose(planes, blocks);
    UNROLLED
    for (size_t i = 0; i < BATCH_VECS; i++)
        planes[i] ^= SIGN;
    for (size_t round = 0; round < 32; round += 2) {
        const uint32_t *first = batch->negated + 4 * batch->order[round];
        const uint32_t *second = batch->negated + 4 * batch->order[round + 1];
        plane_round(batch->sboxes, first, planes, planes + 4);
        plane_round(batch->sboxes, first, planes + 8, planes + 12);
        plane_round(batch->sboxes, second, planes + 4, planes);
        plane_round(batch->sboxes, second, planes + 12, planes + 8);
    }
    UNROLLED
    for (size_t i = 0; i < BATCH_VECS; i++)
        exchanged[i] = planes[i ^ 4] ^ SIGN;
    transpose(blocks, exchanged);
}

INLINE void count_batch(const struct batch_key *batch, struct counters *counters, vec blocks[BATCH_VECS])
{
    take_counters(counters, blocks, BATCH_VECS);
    map_batch(batch, blocks);
}

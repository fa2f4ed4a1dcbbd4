/* magma_words.h - Magma's batches as eight pairs of vectors side by side, where one permute is four S-boxes. */
#pragma once

#include "daemon/gost/simd/magma.h"

#include "daemon/gost/simd/counters.h"

enum { FEW_STEPS_MAX = 4 };

struct batch_key {
    const struct gost_key *key;
    const uint8_t *order;
};

INLINE void prepare_batch(struct batch_key *batch, const struct gost_key *key, bool decrypt)
{
    *batch = (struct batch_key){ key, key_order[decrypt] };
}

INLINE void map_batch(const struct batch_key *batch, vec blocks[BATCH_VECS])
{
    map_words(batch->key, batch->order, 32, blocks, BATCH_VECS / 2, NULL);
}

INLINE void count_batch(const struct batch_key *batch, struct counters *counters, vec blocks[BATCH_VECS])
{
    take_counters(counters, blocks, BATCH_VECS);
    map_batch(batch, blocks);
}

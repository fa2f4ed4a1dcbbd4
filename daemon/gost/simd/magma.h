/* magma.h - 28147-89 and Magma on words: a vector of N1 and a vector of N2. What modes.h needs but the batches. */
#pragma once

#include "daemon/gost/constants.h"
#include "daemon/gost/ref.h"
#include "daemon/gost/simd/planes.h"
#include "daemon/gost/simd/tables.h"

enum { BLOCK_BYTES = 8, FEW_VECS = 2 };

/* Which key word each round takes. */
static const uint8_t key_order[2][32] = {
    { 0, 1, 2, 3, 4, 5, 6, 7, 0, 1, 2, 3, 4, 5, 6, 7, 0, 1, 2, 3, 4, 5, 6, 7, 7, 6, 5, 4, 3, 2, 1, 0 },
    { 0, 1, 2, 3, 4, 5, 6, 7, 7, 6, 5, 4, 3, 2, 1, 0, 7, 6, 5, 4, 3, 2, 1, 0, 7, 6, 5, 4, 3, 2, 1, 0 },
};

INLINE vec byte_order(const struct gost_key *key)
{
    static const uint8_t little_endian[16] = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 };
    static const uint8_t big_endian[16] = { 7, 6, 5, 4, 3, 2, 1, 0, 15, 14, 13, 12, 11, 10, 9, 8 };
    return vec_lanes(key->cipher == JOB_MAGMA ? big_endian : little_endian);
}

/* Both halves are kept rotated right by 11, so that the two lookups and the other half meet in one operation. */
INLINE vec word_round(const struct magma_sboxes *sboxes, vec key_words, vec source, vec target)
{
    vec sum = (vec)((vec32)vec_rotate_words(source, 11) + (vec32)key_words);
    return vec_xor3(target, vec_lookup_low_nibbles(sboxes->low, sum), vec_lookup_high_nibbles(sboxes->high, sum));
}

/* `decrypting` is NULL, or marks the blocks of a pair that decrypt whatever `order` says. */
INLINE vec round_keys(const struct gost_key *key, const uint8_t *order, size_t round, const vec *decrypting)
{
    vec words = vec_words(key->words[order[round]]);

    if (!decrypting)
        return words;
    return vec_select(vec_unzip_even_words(decrypting[0], decrypting[1]), vec_words(key->words[key_order[true][round]]),
                      words);
}

/* The MAC's 16 rounds leave the halves in place; the cipher's 32 exchange them. */
INLINE void map_words(const struct gost_key *key, const uint8_t *order, size_t rounds, vec *blocks, size_t pairs,
                      const vec *decrypting)
{
    const struct magma_sboxes *sboxes = &simd_tables.magma[key->sbox].words;
    vec n1[BATCH_VECS / 2], n2[BATCH_VECS / 2];

    UNROLLED
    for (size_t i = 0; i < pairs; i++) {
        n1[i] = vec_rotate_words(vec_unzip_even_words(blocks[2 * i], blocks[2 * i + 1]), 32 - 11);
        n2[i] = vec_rotate_words(vec_unzip_odd_words(blocks[2 * i], blocks[2 * i + 1]), 32 - 11);
    }
    for (size_t round = 0; round < rounds; round += 2) {
        UNROLLED
        for (size_t i = 0; i < pairs; i++)
            n2[i] =
                word_round(sboxes, round_keys(key, order, round, decrypting ? decrypting + 2 * i : NULL), n1[i], n2[i]);
        UNROLLED
        for (size_t i = 0; i < pairs; i++)
            n1[i] = word_round(sboxes, round_keys(key, order, round + 1, decrypting ? decrypting + 2 * i : NULL), n2[i],
                               n1[i]);
    }
    UNROLLED
    for (size_t i = 0; i < pairs; i++) {
        vec low = vec_rotate_words(rounds == 32 ? n2[i] : n1[i], 11);
        vec high = vec_rotate_words(rounds == 32 ? n1[i] : n2[i], 11);
        blocks[2 * i] = vec_zip_low_words(low, high);
        blocks[2 * i + 1] = vec_zip_high_words(low, high);
    }
}

INLINE void map_few(const struct gost_key *key, bool decrypt, vec blocks[FEW_VECS])
{
    map_words(key, key_order[decrypt], 32, blocks, 1, NULL);
}

INLINE vec chain_step(const struct gost_key *key, enum gost_chain chain, vec block)
{
    vec blocks[FEW_VECS] = { block, block };

    if (chain == GOST_CHAIN_IMIT)
        map_words(key, key_order[false], 16, blocks, 1, NULL);
    else
        map_few(key, false, blocks);
    return blocks[0];
}

static inline void expand(struct gost_key *key, const uint8_t raw[KEY_BYTES])
{
    magma_ref.expand(key, raw); /* It only copies. */
}

static inline void mesh(const struct gost_key *key, uint8_t block[8], uint8_t next_key[KEY_BYTES])
{
    enum { VECS = VEC_BYTES < KEY_BYTES ? 4 : 2 }; /* Half for the key, and half for the block. */
    uint8_t constant[VEC_BYTES + KEY_BYTES] = { 0 };
    vec blocks[VECS], decrypting[VECS];
    uint64_t number;

    memcpy(constant, gost_meshing_constant, KEY_BYTES);
    memcpy(&number, block, sizeof number);
    UNROLLED
    for (size_t i = 0; i < VECS; i++) {
        blocks[i] = i < VECS / 2 ? vec_load(constant + i * VEC_BYTES) : (vec)((vec64){ 0 } + number);
        decrypting[i] = vec_bytes(i < VECS / 2 ? 0xff : 0);
    }
    map_words(key, key_order[false], 32, blocks, VECS / 2, decrypting);
    memcpy(next_key, blocks, KEY_BYTES);
    memcpy(block, blocks + VECS / 2, sizeof number);
}

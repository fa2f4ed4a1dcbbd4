/* kuznyechik.h - Kuznyechik for modes.h: batches on byte planes, and a few blocks with one in each lane.
 *
 * Bytes are held in whichever basis makes the arithmetic cheap. A basis_NAME.h, included first, supplies:
 *   BASIS                      its struct kuznyechik_basis
 *   to_basis(), from_basis()   from and to the standard's bytes
 *   substitute()               S
 *   times()                    the product with a constant of the standard's field
 *   mix_lanes()                L or its inverse, of the block in each lane
 *   mix_block()                L, with less delay if it can, where all lanes hold the same block */
#pragma once

#include "daemon/gost/cipher.h"
#include "daemon/gost/simd/planes.h"
#include "daemon/gost/simd/tables.h"

enum { BLOCK_BYTES = 16, FEW_VECS = 1, ROUND_KEYS = 10 };

INLINE vec reversal(void)
{
    static const uint8_t order[16] = { 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0 };
    return vec_lanes(order);
}

INLINE vec byte_order(const struct gost_key *key)
{
    (void)key;
    return reversal();
}

INLINE vec load_key(const void *wire_bytes)
{
    return to_basis(vec_shuffle(vec_lanes(wire_bytes), reversal()));
}

INLINE void store_key(void *wire_bytes, vec key)
{
    key = vec_shuffle(from_basis(key), reversal());
    memcpy(wire_bytes, &key, BLOCK_BYTES);
}

INLINE vec round_key(const struct gost_key *key, size_t round)
{
    return load_key(key->words + 4 * round);
}

static inline void expand(struct gost_key *key, const uint8_t raw[KEY_BYTES])
{
    vec left = load_key(raw), right = load_key(raw + BLOCK_BYTES);

    memmove(key->words, raw, KEY_BYTES);
    for (size_t step = 1; step <= 32; step++) {
        vec fresh = mix_block(substitute(left ^ vec_lanes(BASIS.round_constants[step - 1])), right);
        right = left;
        left = fresh;
        if (step % 8 == 0) {
            store_key(key->words + step, left);
            store_key(key->words + step + 4, right);
        }
    }
}

INLINE vec encrypt_lanes(const struct gost_key *key, vec blocks, bool all_the_same)
{
    blocks = to_basis(blocks) ^ round_key(key, 0);
    for (size_t round = 1; round < ROUND_KEYS; round++) {
        vec bytes = substitute(blocks), addend = round_key(key, round);
        blocks = all_the_same ? mix_block(bytes, addend) : mix_lanes(bytes, false, addend);
    }
    return from_basis(blocks);
}

INLINE vec decrypt_lanes(const struct gost_key *key, vec blocks)
{
    blocks = to_basis(blocks);
    for (size_t round = ROUND_KEYS - 1; round > 0; round--)
        blocks = vec_lookup256(BASIS.pi_inverse, mix_lanes(blocks ^ round_key(key, round), true, vec_bytes(0)));
    return from_basis(blocks ^ round_key(key, 0));
}

INLINE void map_few(const struct gost_key *key, bool decrypt, vec blocks[FEW_VECS])
{
    blocks[0] = decrypt ? decrypt_lanes(key, blocks[0]) : encrypt_lanes(key, blocks[0], false);
}

INLINE vec chain_step(const struct gost_key *key, enum gost_chain chain, vec block)
{
    (void)chain;
    return encrypt_lanes(key, block, true);
}

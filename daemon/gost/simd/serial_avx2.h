/* serial_avx2.h - for AVX-512 without GFNI. One block at a time gains nothing from the wider vectors, and would lose
 * one of the three vector ports to them. */
#pragma once

#include "daemon/gost/simd/simd.h"

static const struct gost_cipher_ops *avx2_ops(const struct gost_key *key)
{
    return key->cipher == JOB_KUZNYECHIK ? &kuznyechik_avx2 : &magma_avx2;
}

static void expand_by_avx2(struct gost_key *key, const uint8_t raw[KEY_BYTES])
{
    avx2_ops(key)->expand(key, raw);
}

static void chain_by_avx2(const struct gost_key *key, enum gost_chain kind, uint8_t *state, uint8_t *out,
                          const uint8_t *in, size_t blocks)
{
    avx2_ops(key)->chain(key, kind, state, out, in, blocks);
}

static inline void mesh_by_avx2(const struct gost_key *key, uint8_t block[8], uint8_t next_key[KEY_BYTES])
{
    magma_avx2.mesh(key, block, next_key);
}

/* basis_aes.h - Kuznyechik's arithmetic by GFNI, in AES's field, which is isomorphic to its own. */
#pragma once

#include "daemon/gost/simd/tables.h"
#include "daemon/gost/simd/vec_avx512.h"

#include <stdbool.h>

#define TABLES simd_tables.aes
#define BASIS TABLES.basis

enum { FEW_STEPS_MAX = 7 };

typedef uint64_t linear_map;

INLINE vec map_linearly(uint64_t matrix, vec bytes)
{
    return (vec)_mm512_gf2p8affine_epi64_epi8((native)bytes, (native)((vec64){ 0 } + matrix), 0);
}

INLINE vec multiply(vec a, vec b)
{
    return (vec)_mm512_gf2p8mul_epi8((native)a, (native)b);
}

INLINE vec to_basis(vec bytes)
{
    return map_linearly(TABLES.to_basis, bytes);
}

INLINE vec from_basis(vec bytes)
{
    return map_linearly(TABLES.from_basis, bytes);
}

INLINE vec times(uint8_t constant, vec bytes)
{
    return map_linearly(TABLES.times[constant], bytes);
}

INLINE vec add_two_products(vec sum, const linear_map factors[2], const vec bytes[2])
{
    return vec_xor3(sum, map_linearly(factors[0], bytes[0]), map_linearly(factors[1], bytes[1]));
}

INLINE vec substitute(vec bytes)
{
    return vec_lookup256(BASIS.pi, bytes);
}

/* L is taken by its diagonals. A rotation by 4 * i + j bytes is j before the products and 4 * i after their sum, so
 * six shuffles do for sixteen. This is the sum for one i. */
INLINE vec sum_diagonals(vec blocks, const uint8_t diagonals[4][64])
{
    vec terms[4];

    UNROLLED
    for (size_t j = 0; j < 4; j++)
        terms[j] = multiply(j ? vec_shuffle(blocks, vec_load(TABLES.rotations[j])) : blocks, vec_load(diagonals[j]));
    return vec_xor3(vec_in_order(terms[0] ^ terms[1]), terms[2], terms[3]);
}

INLINE vec mix_lanes(vec blocks, bool inverse, vec addend)
{
    vec sums[4];

    UNROLLED
    for (int i = 3; i >= 0; i--) {
        sums[i] = sum_diagonals(blocks, TABLES.diagonals[inverse] + 4 * i);
        sums[i] = i ? vec_shuffle(sums[i], vec_load(TABLES.rotations[4 * i])) : sums[i];
    }
    return vec_xor3(vec_xor3(addend, sums[3], sums[2]), sums[1], sums[0]);
}

/* Lane i makes the sum for i, and a permute of words both rotates it and hands it to every lane. */
INLINE vec mix_block(vec block, vec addend)
{
    vec sums = sum_diagonals(block, TABLES.diagonals_by_lane), parts[4];

    UNROLLED
    for (uint32_t i = 0; i < 4; i++) {
        vec32 word = { 0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3 };
        parts[i] = (vec)_mm512_permutexvar_epi32((native)(4 * i + (word + i) % 4), (native)sums);
    }
    return vec_xor3(vec_xor3(addend, parts[0], parts[1]), parts[2], parts[3]);
}

/* basis_aes.h - Kuznyechik's arithmetic by GFNI, in AES's field, which is isomorphic to its own. */
#pragma once

#include "daemon/gost/simd/tables.h"
#include "daemon/gost/simd/vec_avx512.h"

#include <stdbool.h>

#define AES simd_tables.aes
#define BASIS AES.basis

enum { FEW_STEPS_MAX = 7 };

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
    return map_linearly(AES.to_basis, bytes);
}

INLINE vec from_basis(vec bytes)
{
    return map_linearly(AES.from_basis, bytes);
}

INLINE vec times(uint8_t constant, vec bytes)
{
    return multiply(bytes, vec_bytes(BASIS.from_standard[constant]));
}

INLINE vec substitute(vec bytes)
{
    return vec_lookup256(BASIS.pi, bytes);
}

/* The matrix by its diagonals. A rotation by 4 * i + j bytes is j before the products and 4 * i after their sum, so
 * six shuffles do for sixteen. */
INLINE vec mix_lanes(vec blocks, bool inverse, vec addend)
{
    vec turned[4] = { blocks }, sums[4];

    UNROLLED
    for (size_t j = 1; j < 4; j++)
        turned[j] = vec_shuffle(blocks, vec_load(AES.rotations[j]));
    UNROLLED
    for (int i = 3; i >= 0; i--) {
        vec terms[4];
        UNROLLED
        for (int j = 0; j < 4; j++)
            terms[j] = multiply(turned[j], vec_load(AES.diagonals[inverse][4 * i + j]));
        sums[i] = vec_xor3(terms[0], terms[1], terms[2]);
        sums[i] = i ? vec_shuffle(sums[i] ^ terms[3], vec_load(AES.rotations[4 * i])) : sums[i] ^ terms[3];
    }
    return vec_xor3(vec_xor3(addend, sums[3], sums[2]), sums[1], sums[0]);
}

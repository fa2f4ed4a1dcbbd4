/* lookup_vbmi.h - the larger lookups, by AVX-512 VBMI's permute of 64 bytes. Two of those cost Intel's
 * cores less than one permute of 128. */
#pragma once

#include "daemon/gost/simd/vec_avx512.h"

INLINE native lookup128(const uint8_t table[128], vec index)
{
    native lower = _mm512_permutexvar_epi8((native)index, (native)vec_load(table));
    __mmask64 upper = _mm512_test_epi8_mask((native)index, (native)vec_bytes(64));
    return _mm512_mask_permutexvar_epi8(lower, upper, (native)index, (native)vec_load(table + 64));
}

INLINE vec vec_lookup256(const uint8_t table[256], vec index)
{
    __mmask64 upper = _mm512_movepi8_mask((native)index);
    return (vec)_mm512_mask_blend_epi8(upper, lookup128(table, index), lookup128(table + 128, index));
}

INLINE vec vec_lookup_low_nibbles(const uint8_t table[4][16], vec bytes)
{
    vec index = vec_select(vec_bytes(15), bytes, vec_words(0x30201000));
    return (vec)_mm512_permutexvar_epi8((native)index, (native)vec_load(table));
}

INLINE vec vec_lookup_high_nibbles(const uint8_t table[4][16], vec bytes)
{
    return vec_lookup_low_nibbles(table, (vec)((vec32)bytes >> 4));
}

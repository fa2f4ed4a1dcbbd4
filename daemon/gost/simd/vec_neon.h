/* vec_neon.h - the vocabulary of vec.h in AArch64's Advanced SIMD. */
#pragma once

#include <arm_neon.h>

#define VEC_BYTES 16

#include "daemon/gost/simd/vec.h"

INLINE vec vec_lanes(const void *bytes)
{
    return vec_load(bytes);
}

INLINE vec vec_shuffle(vec lanes, vec index)
{
    return vqtbl1q_u8(lanes, index);
}

INLINE vec vec_lookup_or_zero(const uint8_t table[16], vec index)
{
    return vec_lookup(table, index);
}

INLINE vec vec_lookup_cyclic(const uint8_t table[32], vec sum)
{
    return vqtbl2q_u8((uint8x16x2_t){ { vec_load(table), vec_load(table + 16) } }, sum);
}

INLINE vec lookup64(const void *table, vec index)
{
    const uint8_t *row = table;
    return vqtbl4q_u8((uint8x16x4_t){ { vec_load(row), vec_load(row + 16), vec_load(row + 32), vec_load(row + 48) } },
                      index);
}

INLINE vec vec_lookup256(const uint8_t table[256], vec index)
{
    return (lookup64(table, index) | lookup64(table + 64, index - 64)) |
           (lookup64(table + 128, index - 128) | lookup64(table + 192, index - 192));
}

INLINE vec vec_lookup_low_nibbles(const uint8_t table[4][16], vec bytes)
{
    return lookup64(table, vec_select(vec_bytes(15), bytes, vec_words(0x30201000)));
}

INLINE vec vec_lookup_high_nibbles(const uint8_t table[4][16], vec bytes)
{
    return lookup64(table, vsriq_n_u8(vec_words(0x30201000), bytes, 4));
}

INLINE vec vec_high_nibbles(vec bytes)
{
    return bytes >> 4;
}

INLINE vec vec_xor3(vec a, vec b, vec c)
{
    return a ^ b ^ c;
}

INLINE vec vec_select(vec mask, vec where_set, vec where_clear)
{
    return vbslq_u8(mask, where_set, where_clear);
}

INLINE vec vec_subtract_saturating(vec a, vec b)
{
    return (vec)vqsubq_s8((int8x16_t)a, (int8x16_t)b);
}

INLINE vec vec_rotate_words(vec words, int left)
{
    return (vec)(((vec32)words << left) + ((vec32)words >> (32 - left))); /* A sum, for shift-and-accumulate. */
}

INLINE vec vec_zip_low(vec a, vec b)
{
    return vzip1q_u8(a, b);
}

INLINE vec vec_zip_high(vec a, vec b)
{
    return vzip2q_u8(a, b);
}

INLINE vec vec_zip_low_words(vec a, vec b)
{
    return (vec)vzip1q_u32((uint32x4_t)a, (uint32x4_t)b);
}

INLINE vec vec_zip_high_words(vec a, vec b)
{
    return (vec)vzip2q_u32((uint32x4_t)a, (uint32x4_t)b);
}

INLINE vec vec_unzip_even_words(vec a, vec b)
{
    return (vec)vuzp1q_u32((uint32x4_t)a, (uint32x4_t)b);
}

INLINE vec vec_unzip_odd_words(vec a, vec b)
{
    return (vec)vuzp2q_u32((uint32x4_t)a, (uint32x4_t)b);
}

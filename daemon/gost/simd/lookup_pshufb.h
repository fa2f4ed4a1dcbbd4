/* lookup_pshufb.h - the larger lookups, pieced together from 16-byte ones. For x86 without VBMI. */
#pragma once

#include "daemon/gost/simd/vec.h"

INLINE vec vec_lookup256(const uint8_t table[256], vec index)
{
    vec found = { 0 };

    for (size_t row = 0; row < 256; row += 32, index -= 32)
        found =
            vec_xor3(found, vec_lookup_or_zero(table + row, index), vec_lookup_or_zero(table + row + 16, index - 16));
    return found;
}

INLINE vec lookup_by_place(const uint8_t table[4][16], vec nibbles)
{
    vec found[4];

    UNROLLED
    for (int place = 0; place < 4; place++)
        found[place] = vec_lookup(table[place], nibbles) & vec_words(0xffU << 8 * place);
    return (found[0] | found[1]) | (found[2] | found[3]);
}

INLINE vec vec_lookup_low_nibbles(const uint8_t table[4][16], vec bytes)
{
    return lookup_by_place(table, bytes & 15);
}

INLINE vec vec_lookup_high_nibbles(const uint8_t table[4][16], vec bytes)
{
    return lookup_by_place(table, vec_high_nibbles(bytes));
}

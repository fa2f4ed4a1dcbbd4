/* basis_tower.h - Kuznyechik's arithmetic by 16-byte lookups alone. tables.h explains the basis. */
#pragma once

#include "daemon/gost/simd/tables.h"
#include "daemon/gost/simd/vec.h"

#include <stdbool.h>

#define TABLES simd_tables.tower
#define BASIS TABLES.basis

enum { FEW_STEPS_MAX = 5 };

typedef struct nibble_map linear_map;

INLINE vec map_linearly(const struct nibble_map *map, vec bytes)
{
    return vec_lookup(map->low, bytes & 15) ^ vec_lookup(map->high, vec_high_nibbles(bytes));
}

INLINE vec to_basis(vec bytes)
{
    return map_linearly(&TABLES.to_basis, bytes);
}

INLINE vec from_basis(vec bytes)
{
    return map_linearly(&TABLES.from_basis, bytes);
}

INLINE vec times(uint8_t constant, vec bytes)
{
    return map_linearly(&TABLES.times[constant], bytes);
}

INLINE vec add_two_products(vec sum, const linear_map factors[2], const vec bytes[2])
{
    UNROLLED
    for (size_t i = 0; i < 2; i++)
        sum = vec_in_order(vec_xor3(sum, vec_lookup(factors[i].low, bytes[i] & 15),
                                    vec_lookup(factors[i].high, vec_high_nibbles(bytes[i]))));
    return sum;
}

INLINE vec substitute(vec bytes)
{
    vec minus_log_b = vec_lookup(TABLES.minus_log, vec_high_nibbles(bytes));
    vec log_ratio = vec_lookup(TABLES.log, bytes & 15) + minus_log_b;
    vec place = vec_lookup_cyclic(TABLES.coset_start, log_ratio) + minus_log_b;

    return vec_xor3(vec_lookup_or_zero(TABLES.pi_of_subfield, bytes), vec_lookup_cyclic(TABLES.pi_of_coset, log_ratio),
                    vec_lookup_cyclic(TABLES.pi_of_place, place));
}

/* L is the sum of 2^bit times a matrix of ones and zeros, for each bit. Such a matrix only adds bytes up, so the sums
 * of every subset of four bytes are made once, and each row picks four of them. */
INLINE vec mix_lanes(vec blocks, bool inverse, vec addend)
{
    vec subsets[4];

    UNROLLED
    for (size_t group = 0; group < 4; group++) {
        vec member[4];
        UNROLLED
        for (size_t i = 0; i < 4; i++)
            member[i] = vec_shuffle(blocks, vec_lanes(TABLES.members[4 * group + i]));
        subsets[group] = vec_xor3(member[0], member[1], member[2]) ^ member[3];
    }
    UNROLLED
    for (int bit = 7; bit >= 0; bit--) {
        vec picked[4];
        UNROLLED
        for (size_t group = 0; group < 4; group++)
            picked[group] = vec_shuffle(subsets[group], vec_lanes(TABLES.picks[inverse][bit][group]));
        vec sum = vec_xor3(picked[0], picked[1], picked[2]) ^ picked[3];
        addend ^= bit ? times(1 << bit, sum) : sum;
    }
    return addend;
}

INLINE vec mix_block(vec block, vec addend)
{
    return mix_lanes(block, false, addend);
}

/* product.h - MGM's sums of products by carry-less multiplication, reduced once at the end.
 *
 * A clmul_ISA.h, included first, supplies `poly`, a vector of 64-bit polynomials, and for each pair in it:
 *   poly_load()                            from a 16-byte big-endian number
 *   poly_swap()                            exchanges the two
 *   poly_times_low(), poly_times_high()    the 128-bit product of the first, or the second, of two pairs */
#pragma once

#include "daemon/base/bytes.h"
#include "daemon/gost/simd/vec.h"

typedef unsigned __int128 uint128;

struct products {
    poly low, middle, high;
};

/* In the 64-bit field a pair is two blocks, and both products belong in `low`. */
INLINE void accumulate(struct products *sums, size_t block_size, const uint8_t *a, const uint8_t *b)
{
    poly x = poly_load(a), y = poly_load(b);

    sums->low ^= poly_times_low(x, y);
    if (block_size == 8) {
        sums->low ^= poly_times_high(x, y);
    } else {
        sums->high ^= poly_times_high(x, y);
        sums->middle ^= poly_times_low(x, poly_swap(y)) ^ poly_times_high(x, poly_swap(y));
    }
}

INLINE uint128 sum_of_pairs(poly pairs)
{
    uint128 sum = 0;

    for (size_t i = 0; i < sizeof pairs / sizeof pairs[0]; i += 2)
        sum ^= (uint128)pairs[i + 1] << 64 | pairs[i];
    return sum;
}

/* Times what x^64, or x^128, is in the field. */
INLINE uint128 fold(size_t block_size, uint64_t excess)
{
    uint128 x = excess;
    return block_size == 8 ? x << 4 ^ x << 3 ^ x << 1 ^ x : x << 7 ^ x << 2 ^ x << 1 ^ x;
}

INLINE void add_reduced(size_t block_size, uint8_t *sum, const struct products *sums)
{
    uint128 low = sum_of_pairs(sums->low);

    if (block_size == 8) {
        uint128 once = fold(8, (uint64_t)(low >> 64));
        store_be64(sum, load_be64(sum) ^ (uint64_t)(low ^ once ^ fold(8, (uint64_t)(once >> 64))));
        return;
    }
    uint128 high = sum_of_pairs(sums->high), middle = sum_of_pairs(sums->middle) ^ fold(16, (uint64_t)(high >> 64));
    low ^= middle << 64 ^ fold(16, (uint64_t)(high ^ middle >> 64));
    store_be64(sum, load_be64(sum) ^ (uint64_t)(low >> 64));
    store_be64(sum + 8, load_be64(sum + 8) ^ (uint64_t)low);
}

INLINE void add_products(size_t block_size, uint8_t *sum, const uint8_t *a, const uint8_t *b, size_t size)
{
    struct products sums = { 0 };
    size_t at = 0;

    for (; at + sizeof(poly) <= size; at += sizeof(poly))
        accumulate(&sums, block_size, a + at, b + at);
    if (at < size) {
        uint8_t last_a[sizeof(poly)] = { 0 }, last_b[sizeof(poly)] = { 0 };
        memcpy(last_a, a + at, size - at);
        memcpy(last_b, b + at, size - at);
        accumulate(&sums, block_size, last_a, last_b);
    }
    add_reduced(block_size, sum, &sums);
}

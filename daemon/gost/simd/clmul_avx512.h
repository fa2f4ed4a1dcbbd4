/* clmul_avx512.h - what product.h needs, by VPCLMULQDQ. */
#pragma once

#include "daemon/gost/simd/vec.h"

typedef uint64_t poly __attribute__((vector_size(64)));

INLINE poly poly_load(const uint8_t *bytes)
{
    return (poly)vec_shuffle(vec_load(bytes), (vec)_mm512_broadcast_i32x4(
                                                  _mm_set_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)));
}

INLINE poly poly_swap(poly pairs)
{
    return (poly)_mm512_shuffle_epi32((native)pairs, _MM_PERM_BADC);
}

INLINE poly poly_times_low(poly a, poly b)
{
    return (poly)_mm512_clmulepi64_epi128((native)a, (native)b, 0x00);
}

INLINE poly poly_times_high(poly a, poly b)
{
    return (poly)_mm512_clmulepi64_epi128((native)a, (native)b, 0x11);
}

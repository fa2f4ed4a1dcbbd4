/* clmul_sse.h - what product.h needs, by PCLMULQDQ. */
#pragma once

#include "daemon/gost/simd/vec.h"

typedef uint64_t poly __attribute__((vector_size(16)));

INLINE poly poly_load(const uint8_t *bytes)
{
    return (poly)_mm_shuffle_epi8(_mm_loadu_si128((const void *)bytes),
                                  _mm_set_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15));
}

INLINE poly poly_swap(poly pairs)
{
    return (poly){ pairs[1], pairs[0] };
}

INLINE poly poly_times_low(poly a, poly b)
{
    return (poly)_mm_clmulepi64_si128((__m128i)a, (__m128i)b, 0x00);
}

INLINE poly poly_times_high(poly a, poly b)
{
    return (poly)_mm_clmulepi64_si128((__m128i)a, (__m128i)b, 0x11);
}

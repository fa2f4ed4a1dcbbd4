/* clmul_neon.h - what product.h needs, by PMULL. */
#pragma once

#include "daemon/gost/simd/vec.h"

typedef uint64_t poly __attribute__((vector_size(16)));

INLINE poly poly_swap(poly pairs)
{
    return vextq_u64(pairs, pairs, 1);
}

INLINE poly poly_load(const uint8_t *bytes)
{
    return poly_swap((poly)vrev64q_u8(vec_load(bytes)));
}

INLINE poly poly_times_low(poly a, poly b)
{
    return (poly)vmull_p64(a[0], b[0]);
}

INLINE poly poly_times_high(poly a, poly b)
{
    return (poly)vmull_high_p64((poly64x2_t)a, (poly64x2_t)b);
}

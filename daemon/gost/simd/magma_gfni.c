#include "daemon/gost/simd/simd.h"

/* Each group builds on those above it. */
#include "daemon/gost/simd/vec_avx512.h"

#include "daemon/gost/simd/clmul_avx512.h"
#include "daemon/gost/simd/lookup_vbmi.h"

#include "daemon/gost/simd/magma_words.h"

#include "daemon/gost/simd/magma_sliced.h"
#include "daemon/gost/simd/modes.h"

const struct gost_cipher_ops magma_gfni = { expand, encrypt, decrypt, count, chain, multiply_add, mesh };

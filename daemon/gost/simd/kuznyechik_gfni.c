#include "daemon/gost/simd/simd.h"

/* Each group builds on those above it. */
#include "daemon/gost/simd/vec_avx512.h"

#include "daemon/gost/simd/clmul_avx512.h"
#include "daemon/gost/simd/lookup_vbmi.h"

#include "daemon/gost/simd/basis_aes.h"
#include "daemon/gost/simd/kuznyechik_planes.h"
#include "daemon/gost/simd/modes.h"

const struct gost_cipher_ops kuznyechik_gfni = { expand, encrypt, decrypt, count, chain, multiply_add, NULL };

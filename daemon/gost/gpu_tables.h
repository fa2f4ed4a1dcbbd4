/* gpu_tables.h - the ciphers' constants in the form that the resident kernel takes. */
#pragma once

#include "cuda/ring.h"

/* Derived on the first call, which comes after gost_impl_find(). Thread-safe. */
const struct ring_tables *gost_gpu_tables(void);

/* local_backend.h - seals and opens in this process, on the CPU's cores, so that a backup needs no daemon. */
#pragma once

#include "tools/libgostd/sealed_backend.h"

/* Copies the key, and wipes its copy as soon as it has a file key. */
int local_backend_new(const uint8_t key[KEY_BYTES], struct backend **ret, struct error *error);

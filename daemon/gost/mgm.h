/* mgm.h - the steps of MGM (RFC 9058) on the CPU. Counters and sums are blocks in wire order. */
#pragma once

#include "daemon/gost/cipher.h"

struct mgm {
    const struct gost_cipher_ops *ops;
    const struct gost_key *key;
    uint8_t *y, *z, *sum; /* Each step advances these in place. */
};

/* Derives the counters from the nonce, and clears the sum. */
void mgm_start(const struct mgm *mgm, const uint8_t *nonce);

/* Adds bytes to the sum, with zeros to fill their last block. */
void mgm_absorb(const struct mgm *mgm, const uint8_t *data, size_t size);

/* Encrypts or decrypts, and absorbs the ciphertext. Reads `in` once, and never `out`. */
void mgm_crypt(const struct mgm *mgm, bool decrypt, uint8_t *out, const uint8_t *in, size_t size);

/* Absorbs the sizes, then writes the tag to `tag` or checks it against `expected`. False for a wrong tag. */
bool mgm_finish(const struct mgm *mgm, uint64_t aad_size, uint64_t text_size, uint8_t *tag, const uint8_t *expected,
                size_t tag_size);

#include "daemon/gost/mgm.h"

#include "daemon/base/macros.h"
#include "daemon/gost/counter.h"

enum { STRIP_BYTES = 4096 }; /* Fills the widest vectors, and stays in the first-level cache. */

void mgm_start(const struct mgm *mgm, const uint8_t *nonce)
{
    size_t n = gost_block_size(mgm->key->cipher);
    uint8_t pair[2 * BLOCK_BYTES_MAX];

    memcpy(pair, nonce, n);
    memcpy(pair + n, pair, n);
    pair[n] |= 0x80;
    mgm->ops->encrypt(mgm->key, pair, pair, 2);
    memcpy(mgm->y, pair, n);
    memcpy(mgm->z, pair + n, n);
    memset(mgm->sum, 0, n);
}

/* `strip` is ours, and has room for the zeros that fill its last block. */
static void absorb_strip(const struct mgm *mgm, uint8_t *strip, size_t size)
{
    size_t n = gost_block_size(mgm->key->cipher), blocks = (size + n - 1) / n;
    _Alignas(64) uint8_t h[STRIP_BYTES];

    memset(strip + size, 0, blocks * n - size);
    mgm->ops->count(mgm->key, GOST_COUNT_LEFT, mgm->z, h, NULL, blocks * n);
    left_half_add(mgm->z, n, blocks);
    mgm->ops->multiply_add(mgm->sum, h, strip, blocks);
}

void mgm_absorb(const struct mgm *mgm, const uint8_t *data, size_t size)
{
    _Alignas(64) uint8_t strip[STRIP_BYTES];

    for (size_t at = 0; at < size; at += STRIP_BYTES) {
        size_t length = MIN(size - at, (size_t)STRIP_BYTES);
        memcpy(strip, data + at, length);
        absorb_strip(mgm, strip, length);
    }
}

void mgm_crypt(const struct mgm *mgm, bool decrypt, uint8_t *out, const uint8_t *in, size_t size)
{
    size_t n = gost_block_size(mgm->key->cipher);
    _Alignas(64) uint8_t strip[STRIP_BYTES];

    for (size_t at = 0; at < size; at += STRIP_BYTES) {
        size_t length = MIN(size - at, (size_t)STRIP_BYTES), blocks = (length + n - 1) / n;
        if (decrypt) {
            memcpy(strip, in + at, length);
            mgm->ops->count(mgm->key, GOST_COUNT_RIGHT, mgm->y, out + at, strip, length);
        } else {
            mgm->ops->count(mgm->key, GOST_COUNT_RIGHT, mgm->y, strip, in + at, length);
            memcpy(out + at, strip, length);
        }
        right_half_add(mgm->y, n, blocks);
        absorb_strip(mgm, strip, length);
    }
}

bool mgm_finish(const struct mgm *mgm, uint64_t aad_size, uint64_t text_size, uint8_t *tag, const uint8_t *expected,
                size_t tag_size)
{
    size_t n = gost_block_size(mgm->key->cipher);
    uint8_t block[BLOCK_BYTES_MAX] = { 0 };

    left_half_add(block, n, 8 * aad_size);
    right_half_add(block, n, 8 * text_size);
    absorb_strip(mgm, block, n);
    mgm->ops->encrypt(mgm->key, block, mgm->sum, 1);
    if (expected)
        return equal_in_constant_time(block, expected, tag_size);
    memcpy(tag, block, tag_size);
    return true;
}

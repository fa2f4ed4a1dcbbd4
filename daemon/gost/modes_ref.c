/* The reference's counter, chains and field product, a block at a time for either cipher. */
#include "daemon/gost/counter.h"
#include "daemon/gost/ref.h"

static void encrypt_block(const struct gost_key *key, uint8_t *out, const uint8_t *in)
{
    (key->cipher == JOB_KUZNYECHIK ? &kuznyechik_ref : &magma_ref)->encrypt(key, out, in, 1);
}

void ref_count(const struct gost_key *key, enum gost_counter kind, const uint8_t *counter, uint8_t *out,
               const uint8_t *in, size_t size)
{
    size_t n = gost_block_size(key->cipher);

    for (size_t at = 0; at < size; at += n) {
        uint8_t block[BLOCK_BYTES_MAX];
        memcpy(block, counter, n);
        if (kind == GOST_COUNT_CNT)
            cnt_add(block, at / n + 1);
        else
            (kind == GOST_COUNT_LEFT ? left_half_add : right_half_add)(block, n, at / n);
        encrypt_block(key, block, block);
        for (size_t i = 0; i < n && at + i < size; i++)
            out[at + i] = in ? in[at + i] ^ block[i] : block[i];
    }
}

void ref_chain(const struct gost_key *key, enum gost_chain chain, uint8_t *state, uint8_t *out, const uint8_t *in,
               size_t blocks)
{
    size_t n = gost_block_size(key->cipher);

    for (size_t at = 0; at < blocks * n; at += n)
        switch (chain) {
        case GOST_CHAIN_CBC:
            xor_bytes(state, state, in + at, n);
            encrypt_block(key, state, state);
            if (out)
                memcpy(out + at, state, n);
            break;
        case GOST_CHAIN_CFB:
            encrypt_block(key, state, state);
            xor_bytes(state, state, in + at, n);
            memcpy(out + at, state, n);
            break;
        case GOST_CHAIN_OFB:
            encrypt_block(key, state, state);
            xor_bytes(out + at, in + at, state, n);
            break;
        case GOST_CHAIN_IMIT:
            xor_bytes(state, state, in + at, n);
            ref_imit_rounds(key, state);
            break;
        }
}

static unsigned __int128 load_polynomial(const uint8_t *bytes, size_t size)
{
    return size == 8 ? load_be64(bytes) : (unsigned __int128)load_be64(bytes) << 64 | load_be64(bytes + 8);
}

void ref_multiply_add(size_t block_size, uint8_t *sum, const uint8_t *a, const uint8_t *b, size_t blocks)
{
    size_t top = 8 * block_size - 1;
    unsigned low_terms = block_size == 16 ? 0x87 : 0x1b;

    for (; blocks > 0; blocks--, a += block_size, b += block_size) {
        unsigned __int128 x = load_polynomial(a, block_size), y = load_polynomial(b, block_size), product = 0;
        for (; y; y >>= 1, x = x << 1 ^ (x >> top & 1 ? low_terms : 0))
            if (y & 1)
                product ^= x;
        for (size_t i = block_size; i-- > 0; product >>= 8)
            sum[i] ^= (uint8_t)product;
    }
}

/* modes.h - struct gost_cipher_ops over vectors, for either cipher. Its header, included first, supplies:
 *   BLOCK_BYTES, expand()
 *   byte_order()                        the shuffle between wire bytes and little-endian numbers, which the rest take
 *   prepare_batch(), map_batch()        the most blocks a second, BATCH_VECS vectors at a time
 *   count_batch()                       the same, of the next counters
 *   map_few()                           the least delay, FEW_VECS at a time
 *   FEW_STEPS_MAX                       how many of those cost less than a batch
 *   chain_step()                        one block, repeated across the vector
 *   run_long(), if HAS_LONG_RUNS        faster still, as much of a long pass as suits it; returns how much */
#pragma once

#include "daemon/base/macros.h"
#include "daemon/gost/simd/pass.h"
#include "daemon/gost/simd/product.h"

enum { FEW_BYTES = FEW_VECS * VEC_BYTES };

INLINE vec load_block(const uint8_t *block)
{
    uint64_t half;

    if (BLOCK_BYTES == 16)
        return vec_lanes(block);
    memcpy(&half, block, sizeof half);
    return (vec)((vec64){ 0 } + half);
}

#ifndef HAS_LONG_RUNS
INLINE size_t run_long(struct pass *pass, uint8_t *out, const uint8_t *in, size_t size)
{
    (void)pass, (void)out, (void)in, (void)size;
    return 0;
}
#endif

/* Both of these round `size` up to their step. */
static void run_batches(struct pass *shared, uint8_t *out, const uint8_t *in, size_t size)
{
    struct pass pass = *shared; /* Stores to `out` cannot change a copy. */
    struct batch_key batch;
    vec blocks[BATCH_VECS];

    prepare_batch(&batch, pass.key, pass.decrypt);
    for (size_t at = 0; at < size; at += BATCH_BYTES) {
        prefetch(out + at);
        if (in)
            prefetch(pass.counting || at + BATCH_BYTES >= size ? in + at : in + at + BATCH_BYTES);
        if (pass.counting) {
            count_batch(&batch, &pass.counters, blocks);
        } else {
            gather(&pass, blocks, BATCH_VECS, in + at);
            map_batch(&batch, blocks);
        }
        scatter(&pass, blocks, BATCH_VECS, out + at, in ? in + at : NULL);
    }
    shared->counters = pass.counters;
}

static void run_few(struct pass *pass, uint8_t *out, const uint8_t *in, size_t size)
{
    vec blocks[FEW_VECS];

    for (size_t at = 0; at < size; at += FEW_BYTES) {
        if (pass->counting)
            take_counters(&pass->counters, blocks, FEW_VECS);
        else
            gather(pass, blocks, FEW_VECS, in + at);
        map_few(pass->key, pass->decrypt, blocks);
        scatter(pass, blocks, FEW_VECS, out + at, in ? in + at : NULL);
    }
}

static void run_pass(struct pass *pass, uint8_t *out, const uint8_t *in, size_t size)
{
    size_t whole = ROUND_DOWN(size, BATCH_BYTES), rest = size - whole, done = run_long(pass, out, in, whole);
    _Alignas(VEC_BYTES) uint8_t padded[BATCH_BYTES];

    if (whole > done)
        run_batches(pass, out + done, in ? in + done : NULL, whole - done);
    if (rest == 0)
        return;

    bool few = rest <= FEW_STEPS_MAX * FEW_BYTES;
    if (in) {
        memcpy(padded, in + whole, rest);
        memset(padded + rest, 0, (few ? ROUND_UP(rest, FEW_BYTES) : BATCH_BYTES) - rest);
    }
    (few ? run_few : run_batches)(pass, padded, in ? padded : NULL, rest);
    memcpy(out + whole, padded, rest);
}

static void encrypt(const struct gost_key *key, uint8_t *out, const uint8_t *in, size_t blocks)
{
    run_pass(&(struct pass){ .key = key }, out, in, blocks * BLOCK_BYTES);
}

static void decrypt(const struct gost_key *key, uint8_t *out, const uint8_t *in, size_t blocks)
{
    run_pass(&(struct pass){ .key = key, .decrypt = true }, out, in, blocks * BLOCK_BYTES);
}

static void count(const struct gost_key *key, enum gost_counter kind, const uint8_t *counter, uint8_t *out,
                  const uint8_t *in, size_t size)
{
    vec first = vec_shuffle(load_block(counter), byte_order(key));

    run_pass(&(struct pass){ .key = key, .counting = true, .counters = start_counters(kind, first) }, out, in, size);
}

INLINE void store_block(uint8_t *block, vec number, vec order)
{
    vec bytes = vec_shuffle(number, order);
    memcpy(block, &bytes, BLOCK_BYTES);
}

static inline void chain(const struct gost_key *key, enum gost_chain kind, uint8_t *state, uint8_t *out,
                         const uint8_t *in, size_t blocks)
{
    vec order = byte_order(key), feedback = vec_shuffle(load_block(state), order);
    bool adds_first = kind == GOST_CHAIN_CBC || kind == GOST_CHAIN_IMIT;

    for (size_t at = 0; at < blocks * BLOCK_BYTES; at += BLOCK_BYTES) {
        vec text = vec_shuffle(load_block(in + at), order);
        vec mapped = chain_step(key, kind, adds_first ? feedback ^ text : feedback);
        vec result = adds_first ? mapped : mapped ^ text;
        feedback = kind == GOST_CHAIN_OFB ? mapped : result;
        if (out && kind != GOST_CHAIN_IMIT)
            store_block(out + at, result, order);
    }
    store_block(state, feedback, order);
}

static void multiply_add(uint8_t *sum, const uint8_t *a, const uint8_t *b, size_t blocks)
{
    add_products(BLOCK_BYTES, sum, a, b, blocks * BLOCK_BYTES);
}

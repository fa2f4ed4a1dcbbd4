/* modes.h - struct gost_cipher_ops over vectors, for either cipher. Its header, included first, supplies:
 *   BLOCK_BYTES, expand()
 *   byte_order()                        the shuffle between wire bytes and little-endian numbers, which the rest take
 *   prepare_batch(), map_batch()        the most blocks a second, BATCH_VECS vectors at a time
 *   map_few()                           the least delay, FEW_VECS at a time
 *   FEW_STEPS_MAX                       how many of those cost less than a batch
 *   chain_step()                        one block, repeated across the vector */
#pragma once

#include "daemon/base/macros.h"
#include "daemon/gost/counter.h"
#include "daemon/gost/simd/planes.h"
#include "daemon/gost/simd/product.h"

enum { FEW_BYTES = FEW_VECS * VEC_BYTES, VEC_BLOCKS = VEC_BYTES / BLOCK_BYTES };

struct counters {
    vec next, step;
    bool carry_around;
};

/* One call's work. The cipher maps the counters, and the input is added; or without them it maps the input. */
struct pass {
    const struct gost_key *key;
    bool decrypt, counting;
    struct counters counters;
};

INLINE vec load_block(const uint8_t *block)
{
    uint64_t half;

    if (BLOCK_BYTES == 16)
        return vec_lanes(block);
    memcpy(&half, block, sizeof half);
    return (vec)((vec64){ 0 } + half);
}

/* Each half of a block wraps alone; but in CNT, N4's carry comes round. */
INLINE vec add_halves(vec counters, vec step, bool carry_around)
{
    if (BLOCK_BYTES == 16)
        return (vec)((vec64)counters + (vec64)step);

    vec32 sum = (vec32)counters + (vec32)step;
    if (carry_around)
        sum -= (vec32)((vec64)(sum < (vec32)step) & ~(uint64_t)UINT32_MAX);
    return (vec)sum;
}

INLINE struct counters start_counters(const struct gost_key *key, enum gost_counter kind, const uint8_t *first)
{
    static const uint64_t index[8] = { 0, 1, 2, 3, 4, 5, 6, 7 };
    vec64 halves = (vec64)vec_load(index), unit = { 0 }, ahead;
    bool cnt = kind == GOST_COUNT_CNT;

    if (BLOCK_BYTES == 16) {
        unit = (halves & 1) ^ (uint64_t)(kind == GOST_COUNT_RIGHT);
        ahead = halves >> 1 & -unit;
    } else {
        unit += cnt ? (uint64_t)CNT_N4_STEP << 32 | CNT_N3_STEP : kind == GOST_COUNT_LEFT ? (uint64_t)1 << 32 : 1;
        ahead = (halves + (uint64_t)cnt) * unit;
    }
    return (struct counters){ add_halves(vec_shuffle(load_block(first), byte_order(key)), (vec)ahead, cnt),
                              (vec)(unit * VEC_BLOCKS), cnt };
}

INLINE void gather(struct pass *pass, vec *blocks, size_t count, const uint8_t *in)
{
    struct counters *counters = &pass->counters;

    if (pass->counting) {
        UNROLLED
        for (size_t i = 0; i < count; i++) {
            blocks[i] = counters->next;
            counters->next = add_halves(counters->next, counters->step, counters->carry_around);
        }
    } else {
        UNROLLED
        for (size_t i = 0; i < count; i++)
            blocks[i] = vec_shuffle(vec_load(in + i * VEC_BYTES), byte_order(pass->key));
    }
}

INLINE void scatter(const struct pass *pass, const vec *blocks, size_t count, uint8_t *out, const uint8_t *in)
{
    vec order = byte_order(pass->key);

    UNROLLED
    for (size_t i = 0; i < count; i++) {
        vec bytes = vec_shuffle(blocks[i], order);
        vec_store(out + i * VEC_BYTES, pass->counting && in ? bytes ^ vec_load(in + i * VEC_BYTES) : bytes);
    }
}

/* A batch touches memory only at its two ends, too seldom for the processor to fetch ahead by itself. */
INLINE void prefetch(const uint8_t *batch)
{
    UNROLLED
    for (size_t line = 0; line < BATCH_BYTES; line += 64)
        __builtin_prefetch(batch + line);
}

/* Both of these round `size` up to their step. */
static void run_batches(struct pass *shared, uint8_t *out, const uint8_t *in, size_t size)
{
    struct pass pass = *shared; /* Stores to `out` cannot change a copy. */
    struct batch_key batch;
    vec blocks[BATCH_VECS];

    prepare_batch(&batch, pass.key, pass.decrypt);
    for (size_t at = 0; at < size; at += BATCH_BYTES) {
        gather(&pass, blocks, BATCH_VECS, in ? in + at : NULL);
        prefetch(out + at);
        if (in)
            prefetch(pass.counting || at + BATCH_BYTES >= size ? in + at : in + at + BATCH_BYTES);
        map_batch(&batch, blocks);
        scatter(&pass, blocks, BATCH_VECS, out + at, in ? in + at : NULL);
    }
    shared->counters = pass.counters;
}

static void run_few(struct pass *pass, uint8_t *out, const uint8_t *in, size_t size)
{
    vec blocks[FEW_VECS];

    for (size_t at = 0; at < size; at += FEW_BYTES) {
        gather(pass, blocks, FEW_VECS, in ? in + at : NULL);
        map_few(pass->key, pass->decrypt, blocks);
        scatter(pass, blocks, FEW_VECS, out + at, in ? in + at : NULL);
    }
}

static void run_pass(struct pass *pass, uint8_t *out, const uint8_t *in, size_t size)
{
    size_t whole = ROUND_DOWN(size, BATCH_BYTES), rest = size - whole;
    _Alignas(VEC_BYTES) uint8_t padded[BATCH_BYTES];

    if (whole > 0)
        run_batches(pass, out, in, whole);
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
    run_pass(&(struct pass){ .key = key, .counting = true, .counters = start_counters(key, kind, counter) }, out, in,
             size);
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

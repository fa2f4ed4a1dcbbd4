// sliced.cuh - Magma bit-sliced, for long runs of ECB and CTR.
//
// A thread holds 32 blocks as 64 words, one for each bit of a block. The key's addition and the S-boxes are then
// gates, and the rotation is a choice of register. Tables are capped by the rate of shared memory; this is not.
#pragma once

#include "cuda/resident/magma.cuh"
#include "cuda/resident/runs.cuh"

namespace sliced
{

constexpr unsigned BITS = 32, QUADS = BITS / 2;
constexpr int WARP_BYTES = QUADS * LINE_BYTES;
constexpr int STEP_BYTES = RING_LONG_RUN_BYTES;
static_assert(STEP_BYTES == 4 * WARP_BYTES, "a warp for each of an SM's schedulers; with fewer, tables are faster");

using Slices = uint32_t[BITS];

template <unsigned Table>
__device__ inline uint32_t gate(uint32_t a, uint32_t b, uint32_t c)
{
    uint32_t result;
    asm("lop3.b32 %0, %1, %2, %3, %4;" : "=r"(result) : "r"(a), "r"(b), "r"(c), "n"(Table));
    return result;
}

constexpr unsigned PARITY = 0x96, MAJORITY = 0xe8, SELECT = 0xca;

template <unsigned Row>
__device__ void substitute(const uint32_t (&x)[4], uint32_t (&y)[4]);

#define SLICE uint32_t
#define GATE(table, a, b, c) gate<table>(a, b, c)
#define CIRCUIT(row)                                                                                                   \
    template <>                                                                                                        \
    __device__ inline void substitute<row>(const uint32_t(&x)[4], uint32_t(&y)[4])
#include "cuda/resident/circuits.h"
#undef CIRCUIT
#undef GATE
#undef SLICE

// All ones or all zeroes, with no branch.
__device__ inline uint32_t spread_bit(uint32_t word, unsigned bit)
{
    return int32_t(word << (31 - bit)) >> 31;
}

// One bit of an addition.
__device__ inline uint32_t add_bit(uint32_t a, uint32_t b, uint32_t &carry)
{
    const uint32_t sum = gate<PARITY>(a, b, carry);
    carry = gate<MAJORITY>(a, b, carry);
    return sum;
}

// A round, from this nibble up.
template <unsigned Row = 0>
__device__ inline void mix(const Slices &from, Slices &into, const Quad *key_bits, uint32_t carry = 0)
{
    const Quad quad = key_bits[Row];
    const uint32_t key[4] = { quad.x, quad.y, quad.z, quad.w };
    uint32_t x[4], y[4];

#pragma unroll
    for (unsigned i = 0, bit = 4 * Row; i < 4; i++, bit++) {
        x[i] = add_bit(from[bit], key[i], carry);
        y[i] = into[(bit + 11) % BITS];
    }
    substitute<Row>(x, y);
#pragma unroll
    for (unsigned i = 0; i < 4; i++)
        into[(4 * Row + i + 11) % BITS] = y[i];
    mix<Row + 1>(from, into, key_bits, carry);
}

template <>
__device__ inline void mix<8>(const Slices &, Slices &, const Quad *, uint32_t)
{
}

__device__ inline void crypt(Slices &n1, Slices &n2, const Desk &desk, bool decrypt)
{
#pragma unroll 1
    for (unsigned round = 0; round < 32; round += 2) {
        const unsigned word = round % 8 ^ (round < (decrypt ? 8 : 24) ? 0 : 7);
        mix(n1, n2, reinterpret_cast<const Quad *>(desk.key_bits[word]));
        mix(n2, n1, reinterpret_cast<const Quad *>(desk.key_bits[word ^ 1]));
    }
}

// Bit j of word i changes places with bit i of word j.
__device__ inline void transpose(Slices &words)
{
#pragma unroll
    for (unsigned stage = 0; stage < 5; stage++) {
        const unsigned distance = 16 >> stage;
        const uint32_t low_bits = ~0u / ((1u << distance) + 1);
#pragma unroll
        for (unsigned i = 0; i < BITS; i++) {
            if (i & distance)
                continue;
            const uint32_t a = words[i], b = words[i + distance];
            if (distance >= 8) {
                words[i] = __byte_perm(a, b, distance == 16 ? 0x5410 : 0x6240);
                words[i + distance] = __byte_perm(a, b, distance == 16 ? 0x7632 : 0x7351);
            } else {
                words[i] = gate<SELECT>(low_bits, a, b << distance);
                words[i + distance] = gate<SELECT>(low_bits, a >> distance, b);
            }
        }
    }
}

// Between the slices of big-endian halves and those of the words that hold them. It only renames registers.
__device__ inline void reverse_bytes(Slices &slices)
{
#pragma unroll
    for (unsigned i = 0; i < BITS / 2; i++) {
        const uint32_t low = slices[i];
        slices[i] = slices[i ^ 24];
        slices[i ^ 24] = low;
    }
}

// A thread's quads lie a line apart, starting here.
__device__ inline void load_blocks(const Quad *in, Slices &n1, Slices &n2)
{
#pragma unroll
    for (unsigned i = 0; i < QUADS; i++) {
        const Quad quad = __ldcv(in + i * LANES);
        n2[2 * i] = quad.x, n1[2 * i] = quad.y, n2[2 * i + 1] = quad.z, n1[2 * i + 1] = quad.w;
    }
    transpose(n1), reverse_bytes(n1);
    transpose(n2), reverse_bytes(n2);
}

// Adds each block's distance from the thread's first, already sliced, to the counter of that block.
__device__ inline void load_counters(Quad first, Slices &n1, Slices &n2)
{
    constexpr Slices distances = { 0xaaaaaaaa, 0, 0, 0, 0, 0, 0xcccccccc, 0xf0f0f0f0, 0xff00ff00, 0xffff0000 };
    const uint32_t left = swap_bytes(first.x), right = swap_bytes(first.y);
    uint32_t carry = 0;

#pragma unroll
    for (unsigned bit = 0; bit < BITS; bit++) {
        n1[bit] = add_bit(spread_bit(right, bit), distances[bit], carry);
        n2[bit] = spread_bit(left, bit);
    }
}

// XORs with `mask` unless it is null. The last round does not exchange the halves.
__device__ inline void store_blocks(Quad *out, const Quad *mask, Slices &n1, Slices &n2)
{
    constexpr unsigned BATCH = QUADS / 2; // As many loads in flight as the registers allow.

    reverse_bytes(n1), transpose(n1);
    reverse_bytes(n2), transpose(n2);
#pragma unroll
    for (unsigned first = 0; first < QUADS; first += BATCH) {
        Quad masks[BATCH];
#pragma unroll
        for (unsigned i = 0; i < BATCH; i++)
            masks[i] = mask ? __ldcv(mask + (first + i) * LANES) : Quad{};
#pragma unroll
        for (unsigned i = first; i < first + BATCH; i++)
            __stwb(out + i * LANES, masks[i - first] ^ Quad{ n1[2 * i], n2[2 * i], n1[2 * i + 1], n2[2 * i + 1] });
    }
}

// By a whole block. Does as much of the run as suits this way, and leaves the rest of it on the desk.
__device__ inline void shorten_run(const Work &work, const uint32_t *key)
{
    const int size = work.run.size / STEP_BYTES * STEP_BYTES;
    const bool counts = work.op == JOB_CTR;

    if (size == 0 || work.team.size != WARPS || !(counts || work.op == JOB_ECB_ENCRYPT || work.op == JOB_ECB_DECRYPT))
        return;
    if (work.team.rank < 8)
        work.desk.key_bits[work.team.rank][lane()] = spread_bit(key[work.team.rank], lane());
    __syncthreads();

    for (int at = work.team.rank * WARP_BYTES + lane() * QUAD_BYTES; at < size; at += WARPS * WARP_BYTES) {
        Slices n1, n2;
        if (counts)
            load_counters(Magma<true>::count_right(work.state(), at / 8), n1, n2);
        else
            load_blocks(reinterpret_cast<const Quad *>(work.input().bytes + at), n1, n2);
        crypt(n1, n2, work.desk, work.op == JOB_ECB_DECRYPT);
        store_blocks(reinterpret_cast<Quad *>(work.output().bytes + at),
                     counts ? reinterpret_cast<const Quad *>(work.input().bytes + at) : nullptr, n1, n2);
    }

    __syncthreads();
    if (threadIdx.x == 0) {
        work.run.in += size, work.run.out += size, work.run.size -= size;
        work.state() = Magma<true>::count_right(work.state(), size / 8);
    }
    __syncthreads();
}

} // namespace sliced

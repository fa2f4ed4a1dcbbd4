// magma_sliced.cuh - Magma bit-sliced. The key's addition and the S-boxes are gates, and the rotation is a choice of
// register.
#pragma once

#include "cuda/resident/magma.cuh"
#include "cuda/resident/slices.cuh"

namespace magma_circuits
{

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
        y[i] = into[(bit + 11) % SLICE_BITS];
    }
    substitute<Row>(x, y);
#pragma unroll
    for (unsigned i = 0; i < 4; i++)
        into[(4 * Row + i + 11) % SLICE_BITS] = y[i];
    mix<Row + 1>(from, into, key_bits, carry);
}

template <>
__device__ inline void mix<8>(const Slices &, Slices &, const Quad *, uint32_t)
{
}

} // namespace magma_circuits

// For Magma alone, not for the other S-boxes and byte order of 28147-89.
template <>
class Sliced<Magma>
{
  public:
    static constexpr unsigned QUADS = SLICE_BITS / 2, EARLY_QUADS = QUADS;
    static constexpr unsigned SIXTEENTHS = 16, MGM_SIXTEENTHS = 16;

    __device__ Sliced(const Magma &cipher, Desk &desk) : cipher_(cipher), desk_(desk)
    {
        static_assert(sizeof desk.key_bits == THREADS * sizeof(uint32_t), "a thread for each bit of the key");
        desk.key_bits[warp()][lane()] = -(cipher.key_[warp()] >> lane() & 1);
        __syncthreads();
    }

    __device__ void finish(Quad (&quads)[QUADS], job_op op) const
    {
        Slices n1, n2;
        Quad even_key[8], odd_key[8];

        if (op == JOB_CTR)
            slice_counters(quads[0], n1, n2);
        else
            slice_blocks(quads, n1, n2);
#pragma unroll 1
        for (unsigned round = 0; round < 32; round += 2) {
            load_key(even_key, round);
            load_key(odd_key, round + 1);
            magma_circuits::mix(n1, n2, even_key);
            magma_circuits::mix(n2, n1, odd_key);
        }
        reverse_bytes(n1), transpose(n1);
        reverse_bytes(n2), transpose(n2);
#pragma unroll
        for (unsigned i = 0; i < QUADS; i++) // The last round does not exchange the halves.
            quads[i] = { n1[2 * i], n2[2 * i], n1[2 * i + 1], n2[2 * i + 1] };
    }

  private:
    const Magma &cipher_;
    const Desk &desk_;

    __device__ void load_key(Quad (&bits)[8], unsigned round) const
    {
#pragma unroll
        for (unsigned i = 0; i < 8; i++)
            bits[i] = reinterpret_cast<const Quad *>(desk_.key_bits[cipher_.key_word(round)])[i];
    }

    __device__ static void slice_blocks(const Quad (&quads)[QUADS], Slices &n1, Slices &n2)
    {
#pragma unroll
        for (unsigned i = 0; i < QUADS; i++)
            n2[2 * i] = quads[i].x, n1[2 * i] = quads[i].y, n2[2 * i + 1] = quads[i].z, n1[2 * i + 1] = quads[i].w;
        transpose(n1), reverse_bytes(n1);
        transpose(n2), reverse_bytes(n2);
    }

    // Adds each block's distance from the thread's first, already sliced, to the counter of that block.
    __device__ static void slice_counters(Quad first, Slices &n1, Slices &n2)
    {
        static_assert(LINE_BYTES / 8 == 1 << 6 && ROW_BYTES / 8 == 1 << 9, "the bits that these distances are in");
        constexpr Slices distances = {
            0xaaaaaaaa, 0, 0, 0, 0, 0, 0xcccccccc, 0, 0, 0xf0f0f0f0, 0xff00ff00, 0xffff0000
        };
        const uint32_t left = swap_bytes(first.x), right = swap_bytes(first.y);
        uint32_t carry = 0;

#pragma unroll
        for (unsigned bit = 0; bit < SLICE_BITS; bit++) {
            n1[bit] = magma_circuits::add_bit(spread_bit(right, bit), distances[bit], carry);
            n2[bit] = spread_bit(left, bit);
        }
    }

    // Between the slices of big-endian halves and those of the words that hold them. It only renames registers.
    __device__ static void reverse_bytes(Slices &slices)
    {
#pragma unroll
        for (unsigned i = 0; i < SLICE_BITS / 2; i++) {
            const uint32_t low = slices[i];
            slices[i] = slices[i ^ 24];
            slices[i ^ 24] = low;
        }
    }
};

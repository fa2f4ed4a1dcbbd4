// magma.cuh - GOST 28147-89 and Magma from tables in shared memory.
//
// Each lane has its own copy of every entry, in its own bank, so no data can cause a conflict. The four tables take
// 128 KiB that way. They occupy disjoint bits, so where that does not fit they lie two to a word, in 64 KiB.
#pragma once

#include "cuda/resident/block.cuh"
#include "cuda/resident/field.cuh"

template <bool Wide>
class Magma
{
  public:
    static constexpr unsigned BLOCK_BYTES = 8;
    using FieldSum = Field64Sum;

    __device__ static void load_table(const uint32_t (&bytes)[4][256])
    {
        constexpr unsigned HALF = TABLE_BYTES / QUAD_BYTES;
#pragma unroll
        for (unsigned i = threadIdx.x; i < HALF; i += THREADS) {
            unsigned row = i / 16, side = i / 8 % 2;
            uint32_t low = __ldg(&bytes[side][row]), high = __ldg(&bytes[2 + side][row]);
            if (Wide)
                shared_memory[HALF + i] = { high, high, high, high };
            else
                low ^= high;
            shared_memory[i] = { low, low, low, low };
        }
    }

    __device__ Magma(const uint32_t *key, bool big_endian, bool decrypt)
        : key_(key), pick_n1_(big_endian ? 0x4567 : 0x3210), pick_n2_(big_endian ? 0x0123 : 0x7654),
          ascending_passes_(decrypt ? 1 : 3)
    {
    }

    template <unsigned N>
    __device__ void crypt(Quad (&quads)[N]) const
    {
        uint32_t n1[2 * N], n2[2 * N], key[8];
#pragma unroll
        for (unsigned i = 0; i < N; i++) {
            reorder(quads[i].x, quads[i].y, n1[2 * i], n2[2 * i]);
            reorder(quads[i].z, quads[i].w, n1[2 * i + 1], n2[2 * i + 1]);
        }
        load_key(key, 0);
#pragma unroll 1
        for (unsigned pass = 0; pass < 4; pass++) {
            if (pass == ascending_passes_)
                load_key(key, 7);
#pragma unroll
            for (unsigned round = 0; round < 8; round++)
#pragma unroll
                for (unsigned i = 0; i < 2 * N; i++)
                    if (round % 2 == 0)
                        n2[i] = mix(n1[i] + key[round], n2[i]);
                    else
                        n1[i] = mix(n2[i] + key[round], n1[i]);
        }
#pragma unroll
        for (unsigned i = 0; i < N; i++) {
            reorder(n2[2 * i], n1[2 * i], quads[i].x, quads[i].y);
            reorder(n2[2 * i + 1], n1[2 * i + 1], quads[i].z, quads[i].w);
        }
    }

    // The counters for two blocks, `blocks` past the one that starts `first`.
    __device__ static Quad count_right(Quad first, uint32_t blocks)
    {
        uint32_t count = swap_bytes(first.y) + blocks;
        return { first.x, swap_bytes(count), first.x, swap_bytes(count + 1) };
    }

    __device__ static Quad count_left(Quad first, uint32_t blocks)
    {
        uint32_t count = swap_bytes(first.x) + blocks;
        return { swap_bytes(count), first.y, swap_bytes(count + 1), first.y };
    }

    // The quad that starts one block before `quad`.
    __device__ static Quad one_block_back(Quad before, Quad quad)
    {
        return { before.z, before.w, quad.x, quad.y };
    }

    __device__ static Quad ending_in(Quad block)
    {
        return { 0, 0, block.x, block.y };
    }

    __device__ static Quad block_of_halves(uint64_t left, uint64_t right)
    {
        return quad_of(left << 32 | right, 0);
    }

  private:
    const uint32_t *key_;
    uint32_t pick_n1_, pick_n2_;
    unsigned ascending_passes_;

    // Between wire order and (N1, N2), either way.
    __device__ void reorder(uint32_t a, uint32_t b, uint32_t &first, uint32_t &second) const
    {
        first = __byte_perm(a, b, pick_n1_);
        second = __byte_perm(a, b, pick_n2_);
    }

    __device__ void load_key(uint32_t (&key)[8], unsigned flip) const
    {
        Quad low = reinterpret_cast<const Quad *>(key_)[0], high = reinterpret_cast<const Quad *>(key_)[1];
        const uint32_t words[8] = { low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w };
#pragma unroll
        for (unsigned i = 0; i < 8; i++)
            key[i] = words[i ^ flip];
    }

    __device__ static uint32_t mix(uint32_t sum, uint32_t half)
    {
        auto entry = [sum](unsigned byte) {
            uint32_t table = byte % 2 * 128 + (Wide ? byte / 2 * TABLE_BYTES : 0);
            return table_entry<uint32_t>(table + table_offset(sum, byte, 4 * lane()));
        };
        if (Wide)
            return half ^ entry(0) ^ entry(1) ^ entry(2) ^ entry(3);
        return select(0xffffu << 11, half ^ entry(0) ^ entry(1), half ^ entry(2) ^ entry(3));
    }

    // As one instruction; left alone, the compiler finds a longer way.
    __device__ static uint32_t select(uint32_t mask, uint32_t if_set, uint32_t if_clear)
    {
        uint32_t chosen;
        asm("lop3.b32 %0, %1, %2, %3, 0xca;" : "=r"(chosen) : "r"(mask), "r"(if_set), "r"(if_clear));
        return chosen;
    }
};

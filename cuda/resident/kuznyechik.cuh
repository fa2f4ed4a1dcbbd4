// kuznyechik.cuh - Kuznyechik from a table in shared memory: a round is sixteen lookups of sixteen bytes.
//
// An entry's position in its row decides its banks, and eight lanes load at a time. Each of the eight visits the
// positions in another order, so no data can cause a conflict.
#pragma once

#include "cuda/resident/block.cuh"
#include "cuda/resident/field.cuh"

template <bool Inverse>
class Kuznyechik
{
  public:
    static constexpr unsigned BLOCK_BYTES = 16;
    using FieldSum = Field128Sum;

    __device__ static void load_table(const DeviceTables &tables)
    {
#pragma unroll
        for (unsigned i = threadIdx.x; i < TABLE_BYTES / QUAD_BYTES; i += THREADS)
            shared_memory[i] = __ldg(&tables.kuznyechik[Inverse][i]);
    }

    // The key is the warp's own copy: decryption rewrites it.
    __device__ Kuznyechik(uint32_t *key, const DeviceTables &tables) : keys_(reinterpret_cast<Quad *>(key))
    {
        if (!Inverse)
            return;
        pi_ = __ldg(&tables.pi[0][lane()]);
        pi_inverse_ = __ldg(&tables.pi[1][lane()]);
        // The table applies L's inverse before the key is added rather than after, so the keys go through it too.
        unsigned round = 1 + lane() % 9;
        Quad moved = look_up(substitute(keys_[10 - round], pi_), Quad{});
        __syncwarp();
        if (lane() < 9)
            keys_[round] = moved;
        __syncwarp();
    }

    template <unsigned N>
    __device__ void crypt(Quad (&quads)[N]) const
    {
#pragma unroll
        for (Quad &quad : quads)
            quad = Inverse ? substitute(quad, pi_) : quad ^ keys_[0];
#pragma unroll 1
        for (unsigned round = 1; round < 10; round++) {
            Quad key = keys_[round];
#pragma unroll
            for (Quad &quad : quads)
                quad = look_up(quad, key);
        }
        if (Inverse)
#pragma unroll
            for (Quad &quad : quads)
                quad = substitute(quad, pi_inverse_) ^ keys_[0];
    }

    __device__ static Quad count_right(Quad first, uint32_t blocks)
    {
        return quad_of(number_of(first.x, first.y), number_of(first.z, first.w) + blocks);
    }

    __device__ static Quad count_left(Quad first, uint32_t blocks)
    {
        return quad_of(number_of(first.x, first.y) + blocks, number_of(first.z, first.w));
    }

    __device__ static Quad one_block_back(Quad before, Quad)
    {
        return before;
    }

    __device__ static Quad ending_in(Quad block)
    {
        return block;
    }

    __device__ static Quad block_of_halves(uint64_t left, uint64_t right)
    {
        return quad_of(left, right);
    }

  private:
    Quad *keys_;
    uint2 pi_, pi_inverse_; // This lane's eight bytes of each; the table leaves no room for them.

    __device__ static Quad look_up(Quad block, Quad sum)
    {
        unsigned skew = lane() % 8, order = 0x3210 ^ 0x1111 * skew;
        const uint32_t skewed[4] = { __byte_perm(block.x, block.y, order),
                                     __byte_perm(block.x, block.y, order ^ 0x4444),
                                     __byte_perm(block.z, block.w, order),
                                     __byte_perm(block.z, block.w, order ^ 0x4444) };
#pragma unroll
        for (unsigned step = 0; step < 16; step++) {
            uint32_t column = QUAD_BYTES * (step % 8 ^ skew);
            sum = sum ^ table_entry<Quad>(step / 8 * 128 + table_offset(skewed[step / 4], step % 4, column));
        }
        return sum;
    }

    __device__ static uint32_t substitute(uint32_t word, uint2 sbox)
    {
        uint32_t result = 0;
#pragma unroll
        for (unsigned i = 0; i < 4; i++, word >>= 8) {
            unsigned owner = word >> 3 & 31;
            uint32_t low = __shfl_sync(ALL_LANES, sbox.x, owner), high = __shfl_sync(ALL_LANES, sbox.y, owner);
            result = __byte_perm(result, __byte_perm(low, high, word & 7), 0x4321);
        }
        return result;
    }

    __device__ static Quad substitute(Quad quad, uint2 sbox)
    {
        return { substitute(quad.x, sbox), substitute(quad.y, sbox), substitute(quad.z, sbox),
                 substitute(quad.w, sbox) };
    }
};

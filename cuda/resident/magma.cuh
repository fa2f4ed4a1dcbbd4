// magma.cuh - GOST 28147-89 and Magma from tables in shared memory.
//
// Each lane has its own copy of every entry, in its own bank, so no data can cause a conflict. The four tables take
// 128 KiB that way. They occupy disjoint bits, so where that does not fit they lie two to a word, in 64 KiB.
#pragma once

#include "cuda/resident/block.cuh"
#include "cuda/resident/field.cuh"
#include "cuda/resident/slices.cuh"

class Magma
{
  public:
    static constexpr unsigned BLOCK_BYTES = 8;
    static constexpr unsigned QUADS = 8, EARLY_QUADS = QUADS; // In a long run.
    using FieldSum = Field64Sum;

    __device__ static void load_table(const uint32_t (&bytes)[4][256], bool wide)
    {
        constexpr unsigned HALF = TABLE_BYTES / QUAD_BYTES;
#pragma unroll
        for (unsigned first = 0; first < HALF; first += THREADS) {
            const unsigned i = first + threadIdx.x, row = i / 16, side = i / 8 % 2;
            uint32_t low = __ldg(&bytes[side][row]), high = __ldg(&bytes[2 + side][row]);
            if (wide)
                shared_memory[HALF + i] = { high, high, high, high };
            else
                low ^= high;
            shared_memory[i] = { low, low, low, low };
        }
    }

    // The key is the warp's own copy, and becomes a word for each round.
    __device__ Magma(uint32_t *key, bool big_endian, bool decrypt, bool wide)
        : key_(key), pick_n1_(big_endian ? 0x4567 : 0x3210), pick_n2_(big_endian ? 0x0123 : 0x7654),
          ascending_passes_(decrypt ? 1 : 3), wide_(wide)
    {
        const uint32_t word = key[key_word(lane())];
        __syncwarp();
        key[lane()] = word;
        __syncwarp();
    }

    template <unsigned N>
    __device__ void crypt(Quad *quads) const
    {
        uint32_t n1[2 * N], n2[2 * N];
#pragma unroll
        for (unsigned i = 0; i < N; i++) {
            reorder(quads[i].x, quads[i].y, n1[2 * i], n2[2 * i]);
            reorder(quads[i].z, quads[i].w, n1[2 * i + 1], n2[2 * i + 1]);
        }
        if (wide_)
            run_rounds<true>(n1, n2);
        else
            run_rounds<false>(n1, n2);
#pragma unroll
        for (unsigned i = 0; i < N; i++) {
            reorder(n2[2 * i], n1[2 * i], quads[i].x, quads[i].y);
            reorder(n2[2 * i + 1], n1[2 * i + 1], quads[i].z, quads[i].w);
        }
    }

    // Nothing of Magma comes before the choice of method.
    __device__ Quad begin(Quad quad) const
    {
        return quad;
    }

    __device__ void finish(Quad (&quads)[QUADS], job_op) const
    {
        crypt<QUADS>(quads);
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

    // A thread's counters in so many rows from byte `start`.
    class Counters
    {
      public:
        static constexpr unsigned ROWS = 16;

        Counters() = default;

        __device__ Counters(const Magma &, Quad first, bool left, int start, int own)
            : first_(first), left_(left), base_((start + own) / int{ BLOCK_BYTES })
        {
        }

        __device__ Quad at(unsigned row, unsigned line) const
        {
            const uint32_t blocks = base_ + (row * ROW_BYTES + line * LINE_BYTES) / BLOCK_BYTES;
            return left_ ? count_left(first_, blocks) : count_right(first_, blocks);
        }

      private:
        Quad first_;
        bool left_;
        int base_;
    };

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
    friend Sliced<Magma>;

    const uint32_t *key_;
    uint32_t pick_n1_, pick_n2_;
    unsigned ascending_passes_;
    bool wide_;

    // Between wire order and (N1, N2), either way.
    __device__ void reorder(uint32_t a, uint32_t b, uint32_t &first, uint32_t &second) const
    {
        first = __byte_perm(a, b, pick_n1_);
        second = __byte_perm(a, b, pick_n2_);
    }

    __device__ unsigned key_word(unsigned round) const
    {
        return round % 8 ^ (round / 8 < ascending_passes_ ? 0 : 7);
    }

    // No load of a key outlasts its turn of the loop. The compiler would wait for it together with the text that is
    // on its way from the host.
    template <bool Wide, unsigned N>
    __device__ void run_rounds(uint32_t (&n1)[N], uint32_t (&n2)[N]) const
    {
#pragma unroll 1
        for (unsigned round = 0; round < 32; round += 4) {
            const Quad keys = *reinterpret_cast<const Quad *>(key_ + round);

            run_round<Wide>(n1, n2, keys.x);
            run_round<Wide>(n2, n1, keys.y);
            run_round<Wide>(n1, n2, keys.z);
            run_round<Wide>(n2, n1, keys.w);
        }
    }

    // All lookups first, so that eight warps can fill shared memory's queue.
    template <bool Wide, unsigned N>
    __device__ static void run_round(const uint32_t (&from)[N], uint32_t (&into)[N], uint32_t key)
    {
        uint32_t entries[N][4];

#pragma unroll
        for (unsigned i = 0; i < N; i++)
            look_up<Wide>(from[i] + key, entries[i]);
#pragma unroll
        for (unsigned i = 0; i < N; i++)
            into[i] = mix<Wide>(into[i], entries[i]);
    }

    template <bool Wide>
    __device__ static void look_up(uint32_t sum, uint32_t (&entries)[4])
    {
#pragma unroll
        for (unsigned byte = 0; byte < 4; byte++) {
            const uint32_t table = byte % 2 * 128 + (Wide ? byte / 2 * TABLE_BYTES : 0);
            entries[byte] = table_entry<uint32_t>(table + table_offset(sum, byte, 4 * lane()));
        }
    }

    template <bool Wide>
    __device__ static uint32_t mix(uint32_t half, const uint32_t (&entries)[4])
    {
        if (Wide)
            return half ^ entries[0] ^ entries[1] ^ entries[2] ^ entries[3];
        return gate<SELECT>(0xffffu << 11, half ^ entries[0] ^ entries[1], half ^ entries[2] ^ entries[3]);
    }
};

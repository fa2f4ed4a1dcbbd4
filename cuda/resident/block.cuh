// block.cuh - what the threads of one block share. A block fills an SM.
#pragma once

#include "cuda/resident/quad.cuh"
#include "cuda/ring.h"

constexpr unsigned WARPS = 16, THREADS = WARPS * LANES, KEY_WORDS = 40, TABLE_BYTES = 64 * 1024;

// The current cipher's table starts shared memory: 256 rows of 256 bytes, so that one byte permute makes an address.
extern __shared__ Quad shared_memory[];

// From Hopper on, the top byte of a shared address names the block within its cluster, and the compiler spends an
// addition on it at every lookup. Our clusters have one block, so the table's address is a constant, which is free.
#if __CUDA_ARCH__ >= 900
constexpr uint32_t TABLE_ADDRESS = 1024;
#else
#define TABLE_ADDRESS uint32_t(__cvta_generic_to_shared(shared_memory))
#endif

template <class T>
__device__ inline T table_entry(uint32_t offset)
{
    return *static_cast<const T *>(__cvta_shared_to_generic(TABLE_ADDRESS + offset));
}

// Row: byte `index` of `word`. Column: `column`, which is below 256.
__device__ inline uint32_t table_offset(uint32_t word, unsigned index, uint32_t column)
{
    return __byte_perm(word, column, 0x5504 | index << 4);
}

// The ciphers' constants in device memory, from which a block loads the table that it needs.
struct DeviceTables {
    Quad kuznyechik[2][TABLE_BYTES / QUAD_BYTES]; // Forward, inverse.
    uint2 pi[2][LANES];
    uint32_t magma[JOB_SBOX_SETS][4][256]; // Two S-boxes and the rotation, for each byte of the sum.
};

// What every tile of a job needs. Most runs use the job's first key.
struct alignas(QUAD_BYTES) Brief {
    job_header header;
    uint32_t first_key[KEY_WORDS];
};

constexpr unsigned BRIEF_QUADS = sizeof(Brief) / QUAD_BYTES;

// What a block knows of the tile that it is working on. Wiped after each.
struct alignas(QUAD_BYTES) Desk {
    Brief brief;
    job_run runs[WARPS];
    uint32_t keys[WARPS][KEY_WORDS];
    uint32_t key_bits[8][32]; // Each bit of a Magma key as a whole word.
    Quad passed[2][WARPS];    // From warp to warp.
};

// The warps that share a run: one, or the whole block.
struct Team {
    unsigned size, rank; // In warps.

    __device__ unsigned first_warp() const
    {
        return threadIdx.x / LANES - rank;
    }

    __device__ void sync() const
    {
        if (size == 1)
            __syncwarp();
        else
            __syncthreads();
    }
};

// block.cuh - what the threads of one block share. A block fills an SM.
#pragma once

#include "cuda/resident/quad.cuh"
#include "cuda/resident/tables.cuh"

// So few that a thread can have 255 registers, which Kuznyechik's slices need.
constexpr unsigned WARPS = 8, THREADS = WARPS * LANES;
constexpr unsigned TILE_RUNS = 16, KEY_WORDS = 40;

// A line is one load by a warp, which takes several in a pass. In a long run, a squad takes a row instead: two lines
// for each of its warps.
constexpr unsigned PASS_LINES = 4, SQUAD_WARPS = WARPS / 2;
constexpr int LINE_BYTES = LANES * QUAD_BYTES, ROW_BYTES = SQUAD_WARPS * 2 * LINE_BYTES;

// What every tile of a job needs. Most runs use the job's first key.
struct alignas(QUAD_BYTES) Brief {
    job_header header;
    uint32_t first_key[KEY_WORDS];
};

constexpr unsigned BRIEF_QUADS = sizeof(Brief) / QUAD_BYTES;

// What a block knows of the tile that it is working on. Wiped after each.
struct alignas(QUAD_BYTES) Desk {
    Brief brief;
    job_run runs[TILE_RUNS];
    uint32_t keys[WARPS][KEY_WORDS];
    uint32_t key_bits[8][32];                  // Each bit of a Magma key as a whole word.
    Quad mgm_counters[WARPS], mgm_sums[WARPS]; // From warp to warp.
};

// The warps that share a run: one, or the whole block.
struct Team {
    unsigned size, rank; // In warps.

    __device__ unsigned first_warp() const
    {
        return warp() - rank;
    }

    __device__ void sync() const
    {
        if (size == 1)
            __syncwarp();
        else
            __syncthreads();
    }
};

// runs.cuh - the primitives of job.h, for a team of warps and any cipher.
//
// A team walks a run in rows, each warp taking adjacent bytes. Every byte is loaded once, a row ahead of its use, by
// the thread that will store it: so the link stays busy, and the output may be the input.
#pragma once

#include "cuda/resident/block.cuh"

// A run as a team sees it.
struct Work {
    Team team;
    job_op op;
    Desk &desk;
    job_run &run;    // The desk's copy.
    job_run &answer; // The host's.

    __device__ Range input() const
    {
        return { reinterpret_cast<uint8_t *>(desk.brief.header.in) + run.in, int(run.size) };
    }

    __device__ Range output() const
    {
        return { reinterpret_cast<uint8_t *>(desk.brief.header.out) + run.out, int(run.size) };
    }

    __device__ Quad &state() const
    {
        return *reinterpret_cast<Quad *>(run.state);
    }

    __device__ Quad &hash_state() const
    {
        return *reinterpret_cast<Quad *>(run.hash_state);
    }
};

constexpr int LINE_BYTES = LANES * QUAD_BYTES; // One load by a warp.

// 28147-89's counters for two blocks. N4 adds with end-around carry.
__device__ inline Quad count_cnt(Quad before_first, uint32_t blocks)
{
    auto n4 = [=](uint32_t steps) {
        uint64_t sum = before_first.y + uint64_t{ steps } * 0x01010104;
        sum = uint64_t{ uint32_t(sum) } + (sum >> 32);
        return uint32_t(sum) + uint32_t(sum >> 32);
    };
    uint32_t n3 = before_first.x + (blocks + 1) * 0x01010101;
    return { n3, n4(blocks + 1), n3 + 0x01010101, n4(blocks + 2) };
}

// Gives each thread the ciphertext one block before its own. `carry` is what precedes the row, and is moved on.
template <class Cipher>
__device__ void look_back(const Work &work, unsigned parity, const Quad (&data)[2], Quad &carry, Quad (&back)[2])
{
    Quad *ends = work.desk.passed[parity] + work.team.first_warp();
    Quad first = from_lane(data[0], lane() - 1), second = from_lane(data[1], lane() - 1);

    if (lane() == 0)
        ends[work.team.rank] = second;
    work.team.sync();
    if (lane() == 0) {
        second = first;
        first = work.team.rank == 0 ? carry : ends[work.team.rank - 1];
        carry = ends[work.team.size - 1];
    }
    back[0] = Cipher::one_block_back(first, data[0]);
    back[1] = Cipher::one_block_back(second, data[1]);
}

// Everything but MGM: out = cipher(something) ^ something.
template <class Cipher>
__device__ void run_blocks(const Cipher &cipher, const Work &work)
{
    const Range in = work.input(), out = work.output();
    const job_op op = work.op;
    const int row_bytes = work.team.size * 2 * LINE_BYTES, warp_start = work.team.rank * 2 * LINE_BYTES;
    const Quad state = work.state();
    int at = warp_start + lane() * QUAD_BYTES;
    Quad carry = Cipher::ending_in(state), ahead[2] = { in.load(at), in.load(at + LINE_BYTES) };

    for (int row = 0, parity = 0; row < in.size; row += row_bytes, at += row_bytes, parity ^= 1) {
        const Quad data[2] = { ahead[0], ahead[1] };
        Quad blocks[2] = { data[0], data[1] }, mask[2] = {};

        ahead[0] = in.load(at + row_bytes);
        ahead[1] = in.load(at + row_bytes + LINE_BYTES);
        if (op == JOB_CBC_DECRYPT || op == JOB_CFB_DECRYPT)
            look_back<Cipher>(work, parity, data, carry, mask);
        if (row + warp_start >= in.size)
            continue;
#pragma unroll
        for (unsigned i = 0; i < 2; i++) {
            uint32_t index = (at + i * LINE_BYTES) / Cipher::BLOCK_BYTES;
            if (op == JOB_CTR)
                blocks[i] = Cipher::count_right(state, index);
            else if (op == JOB_CNT && Cipher::BLOCK_BYTES == 8)
                blocks[i] = count_cnt(state, index);
            else if (op == JOB_CFB_DECRYPT)
                blocks[i] = mask[i];
            else
                continue;
            mask[i] = data[i];
        }
        cipher.crypt(blocks);
        out.store(at, blocks[0] ^ mask[0]);
        out.store(at + LINE_BYTES, blocks[1] ^ mask[1]);
    }
}

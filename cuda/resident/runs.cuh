// runs.cuh - the primitives of job.h, for a team of warps and any cipher.
//
// A warp walks its lines in passes. Every byte is loaded a pass ahead of its use, by the thread that will store it: so
// the link stays busy, and the output may be the input.
#pragma once

#include "cuda/resident/block.cuh"

// A run as a team sees it.
struct Work {
    Team team;
    job_op op;
    Desk &desk;
    job_run &run;    // The desk's copy.
    job_run &answer; // The host's.

    __device__ bool is_ecb() const
    {
        return op == JOB_ECB_ENCRYPT || op == JOB_ECB_DECRYPT;
    }

    __device__ bool is_mgm() const
    {
        return op == JOB_MGM_ENCRYPT || op == JOB_MGM_DECRYPT;
    }

    // Runs lie at any multiple of 16. Starting so much early makes every store fill the host's cache lines.
    __device__ int lead() const
    {
        return reinterpret_cast<uintptr_t>(output().bytes) % 128;
    }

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

// Gives each thread the ciphertext one block before its quad of a line. The first lane's `carry` is the quad before the
// line, and is moved on.
template <class Cipher>
__device__ Quad look_back(Quad quad, Quad &carry)
{
    const Quad neighbour = from_lane(quad, lane() - 1), before = lane() == 0 ? carry : neighbour;

    carry = neighbour;
    return Cipher::one_block_back(before, quad);
}

// Everything but MGM: out = cipher(something) ^ something. Each warp has a stretch of its own, and waits for no other.
template <class Cipher>
__device__ void run_blocks(const Cipher &cipher, const Work &work)
{
    constexpr int PASS_BYTES = PASS_LINES * LINE_BYTES;
    const job_op op = work.op;
    const bool is_chained = op == JOB_CBC_DECRYPT || op == JOB_CFB_DECRYPT;
    const int lines = (work.run.size + LINE_BYTES - 1) / LINE_BYTES;
    const int share = (work.team.size == 1 ? lines : (lines + WARPS - 1) / WARPS) * LINE_BYTES;
    const int begin = work.team.rank * share, end = min(begin + share, int(work.run.size));
    const Range in = { work.input().bytes, end }, out = { work.output().bytes, end };
    const Quad state = work.state();
    int at = begin + lane() * QUAD_BYTES;
    Quad carry = is_chained && begin > 0 ? in.load(begin - QUAD_BYTES) : Cipher::ending_in(state), ahead[PASS_LINES];

#pragma unroll
    for (unsigned i = 0; i < PASS_LINES; i++)
        ahead[i] = in.load(at + i * LINE_BYTES);
    if (is_chained)
        work.team.sync(); // The warp before may now overwrite the carry.
    for (int left = end - begin; left > 0; left -= PASS_BYTES, at += PASS_BYTES) {
        Quad blocks[PASS_LINES], mask[PASS_LINES];

#pragma unroll
        for (unsigned i = 0; i < PASS_LINES; i++) {
            const uint32_t index = (at + i * LINE_BYTES) / Cipher::BLOCK_BYTES;

            blocks[i] = mask[i] = ahead[i];
            if (op == JOB_CTR)
                blocks[i] = Cipher::count_right(state, index);
            else if (op == JOB_CNT && Cipher::BLOCK_BYTES == 8)
                blocks[i] = count_cnt(state, index);
            else if (op == JOB_CFB_DECRYPT)
                blocks[i] = look_back<Cipher>(ahead[i], carry);
            else
                mask[i] = op == JOB_CBC_DECRYPT ? look_back<Cipher>(ahead[i], carry) : Quad{};
        }
#pragma unroll
        for (unsigned i = 0; i < PASS_LINES; i++)
            ahead[i] = in.load(at + PASS_BYTES + i * LINE_BYTES);
        if (left <= LINE_BYTES)
            cipher.template crypt<1>(blocks);
        else if (left <= 2 * LINE_BYTES)
            cipher.template crypt<2>(blocks);
        else
            cipher.template crypt<PASS_LINES>(blocks);
#pragma unroll
        for (unsigned i = 0; i < PASS_LINES; i++)
            out.store(at + i * LINE_BYTES, blocks[i] ^ mask[i]);
    }
}

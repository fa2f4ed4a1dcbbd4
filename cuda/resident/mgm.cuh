// mgm.cuh - MGM for a team of warps: a whole message from nonce to tag, or the sum of a part of one.
#pragma once

#include "cuda/resident/runs.cuh"

template <class Cipher>
class Mgm
{
  public:
    __device__ Mgm(const Cipher &cipher, const Work &work) : cipher_(cipher), work_(work)
    {
    }

    __device__ void run()
    {
        const bool whole = work_.run.tag_size != 0;

        if (whole) {
            derive_counters();
            absorb_aad_and_sizes();
        }
        crypt_text();

        Quad sum = sum_of_team();
        if (work_.team.rank != 0)
            return;
        if (whole)
            finish_tag(sum);
        else if (lane() == 0)
            *reinterpret_cast<Quad *>(work_.answer.hash_state) = sum;
    }

  private:
    const Cipher &cipher_;
    const Work &work_;
    typename Cipher::FieldSum sum_;

    __device__ static uint32_t blocks_in(uint32_t bytes)
    {
        return (bytes + Cipher::BLOCK_BYTES - 1) / Cipher::BLOCK_BYTES;
    }

    // The nonce stays in `state`, where it may serve as associated data.
    __device__ Quad &derived_y() const
    {
        return work_.desk.passed[1][work_.team.first_warp()];
    }

    __device__ void derive_counters() const
    {
        if (work_.team.rank == 0) {
            Quad counter[1] = { work_.state() };
            counter[0].x |= lane() == 1 ? 0x80 : 0;
            cipher_.crypt(counter);
            if (lane() < 2)
                (lane() == 0 ? derived_y() : work_.hash_state()) = counter[0];
        }
        work_.team.sync();
    }

    // The block of sizes comes last in the sum, but the order of a sum is free: it rides behind the associated data.
    __device__ void absorb_aad_and_sizes()
    {
        const job_run &run = work_.run;
        const Range aad = { reinterpret_cast<uint8_t *>(work_.desk.brief.header.in) + run.aad, int(run.aad_size) };
        const int sizes_at = (aad.size + QUAD_BYTES - 1) / QUAD_BYTES * QUAD_BYTES;

        for (int line = work_.team.rank * LINE_BYTES; line <= sizes_at; line += work_.team.size * LINE_BYTES) {
            int at = line + lane() * QUAD_BYTES;
            uint32_t index = at / Cipher::BLOCK_BYTES;
            Quad data = first_bytes(run.nonce_is_aad ? work_.state() : aad.load(at), aad.size - at);
            if (at == sizes_at) {
                data = Cipher::block_of_halves(8 * uint64_t{ run.aad_size }, 8 * uint64_t{ run.size });
                index = blocks_in(run.aad_size) + blocks_in(run.size);
            }
            Quad h[1] = { Cipher::count_left(work_.hash_state(), index) };
            cipher_.crypt(h);
            sum_.add(h[0], data);
        }
    }

    __device__ void crypt_text()
    {
        const Range in = work_.input(), out = work_.output();
        const int row_bytes = work_.team.size * LINE_BYTES;
        const Quad y = work_.run.tag_size ? derived_y() : work_.state();
        const Quad z = Cipher::count_left(work_.hash_state(), blocks_in(work_.run.aad_size));
        // Messages lie at any multiple of 16. Starting early makes every store fill the host's cache lines.
        const int lead = reinterpret_cast<uintptr_t>(out.bytes) % 128;
        int line = work_.team.rank * LINE_BYTES - lead, at = line + lane() * QUAD_BYTES;

        for (Quad ahead = in.load(at); line < in.size; line += row_bytes, at += row_bytes) {
            const Quad data = ahead;
            const uint32_t index = at / Cipher::BLOCK_BYTES;
            Quad streams[2] = { Cipher::count_right(y, index), Cipher::count_left(z, index) };

            ahead = in.load(at + row_bytes);
            cipher_.crypt(streams);
            const Quad result = data ^ streams[0];
            out.store(at, result);
            sum_.add(streams[1], first_bytes(work_.op == JOB_MGM_DECRYPT ? data : result, at < 0 ? 0 : in.size - at));
        }
    }

    // Valid in the team's first warp.
    __device__ Quad sum_of_team() const
    {
        Quad sum = xor_of_all_lanes(sum_.reduced());
        if (work_.team.size == 1)
            return sum;

        Quad *sums = work_.desk.passed[0];
        if (lane() == 0)
            sums[work_.team.rank] = sum;
        work_.team.sync();
        return xor_of_all_lanes(lane() < WARPS ? sums[lane()] : Quad{});
    }

    // A lane for each byte of the tag, which may lie at any address.
    __device__ void finish_tag(Quad sum) const
    {
        const bool decrypt = work_.op == JOB_MGM_DECRYPT, has_byte = lane() < work_.run.tag_size;
        const uint32_t at = work_.run.size + lane();
        const uint8_t received = decrypt && has_byte ? __ldcv(work_.input().bytes + at) : 0;
        Quad tag[1] = { sum };

        cipher_.crypt(tag);
        const uint8_t byte = has_byte ? byte_of(tag[0], lane()) : 0;
        if (!decrypt && has_byte)
            work_.output().bytes[at] = byte;
        if (decrypt && __any_sync(ALL_LANES, byte != received) && lane() == 0)
            work_.answer.forged = 1;
    }
};

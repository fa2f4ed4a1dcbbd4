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

    // Each load goes out a turn ahead, and the first while the counters are derived.
    __device__ void run()
    {
        const Range in = work_.input(), out = work_.output();
        const int stride = work_.team.size * LINE_BYTES;
        int at = work_.team.rank * LINE_BYTES - work_.lead() + lane() * QUAD_BYTES;
        Quad ahead = in.load(at);

        begin();
        for (const Quad first_y = y(), first_z = z(); at < in.size; at += stride) {
            const Quad data = ahead;
            const uint32_t index = at / Cipher::BLOCK_BYTES;
            Quad streams[2] = { Cipher::count_right(first_y, index), Cipher::count_left(first_z, index) };

            ahead = in.load(at + stride);
            cipher_.template crypt<2>(streams);
            out.store(at, crypt_quad(data, at < 0 ? 0 : in.size - at, streams[0], streams[1]));
        }
        __syncwarp();
        end();
    }

    // The rest is the parts of that, for a long run, which walks the text itself.
    __device__ void begin()
    {
        if (is_whole()) {
            derive_counters();
            absorb_aad_and_sizes();
        }
    }

    // The counters of the text's first block. y() is CTR's too.
    __device__ Quad y() const
    {
        return is_whole() ? derived_y() : work_.state();
    }

    __device__ Quad z() const
    {
        return Cipher::count_left(work_.hash_state(), blocks_in(work_.run.aad_size));
    }

    // Returns the quad's output. So many of its bytes are text.
    __device__ Quad crypt_quad(Quad data, int size, Quad keystream, Quad multipliers)
    {
        const Quad result = data ^ keystream;

        sum_.add(multipliers, first_bytes(work_.op == JOB_MGM_DECRYPT ? data : result, size));
        return result;
    }

    __device__ void end() const
    {
        Quad sum = sum_of_team();
        if (work_.team.rank != 0)
            return;
        if (is_whole())
            finish_tag(sum);
        else if (lane() == 0)
            *reinterpret_cast<Quad *>(work_.answer.hash_state) = sum;
    }

  private:
    const Cipher &cipher_;
    const Work &work_;
    typename Cipher::FieldSum sum_;

    __device__ bool is_whole() const
    {
        return work_.run.tag_size != 0;
    }

    // Only by the lanes that need it: the others would take their turns at shared memory too.
    __device__ Quad encrypt(Quad quad) const
    {
        cipher_.template crypt<1>(&quad);
        return quad;
    }

    __device__ static uint32_t blocks_in(uint32_t bytes)
    {
        return (bytes + Cipher::BLOCK_BYTES - 1) / Cipher::BLOCK_BYTES;
    }

    // The nonce stays in `state`, where it may serve as associated data.
    __device__ Quad &derived_y() const
    {
        return work_.desk.mgm_counters[work_.team.first_warp()];
    }

    __device__ void derive_counters() const
    {
        if (work_.team.rank == 0 && lane() < 2) {
            Quad counter = work_.state();
            counter.x |= lane() == 1 ? 0x80 : 0;
            (lane() == 0 ? derived_y() : work_.hash_state()) = encrypt(counter);
        }
        work_.team.sync();
    }

    // The block of sizes comes last in the sum, but the order of a sum is free: it rides behind the associated data.
    __device__ void absorb_aad_and_sizes()
    {
        const job_run &run = work_.run;
        const Range aad = { reinterpret_cast<uint8_t *>(work_.desk.brief.header.in) + run.aad, int(run.aad_size) };
        const int sizes_at = (aad.size + QUAD_BYTES - 1) / QUAD_BYTES * QUAD_BYTES;

        for (int at = work_.team.rank * LINE_BYTES + lane() * QUAD_BYTES; at <= sizes_at;
             at += work_.team.size * LINE_BYTES) {
            uint32_t index = at / Cipher::BLOCK_BYTES;
            Quad data = first_bytes(run.nonce_is_aad ? work_.state() : aad.load(at), aad.size - at);
            if (at == sizes_at) {
                data = Cipher::block_of_halves(8 * uint64_t{ run.aad_size }, 8 * uint64_t{ run.size });
                index = blocks_in(run.aad_size) + blocks_in(run.size);
            }
            sum_.add(encrypt(Cipher::count_left(work_.hash_state(), index)), data);
        }
        __syncwarp();
    }

    // Valid in the team's first warp.
    __device__ Quad sum_of_team() const
    {
        Quad sum = xor_of_all_lanes(sum_.reduced());
        if (work_.team.size == 1)
            return sum;

        Quad *sums = work_.desk.mgm_sums;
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
        const uint8_t byte = has_byte ? byte_of(encrypt(sum), lane()) : 0;

        if (!decrypt && has_byte)
            work_.output().bytes[at] = byte;
        if (decrypt && __any_sync(ALL_LANES, byte != received) && lane() == 0)
            work_.answer.forged = 1;
    }
};

// long_run.cuh - long runs of ECB, CTR and MGM, by tables and by slices side by side.
//
// The two methods wait for different parts of an SM, so their speeds add up. The block's warps form two squads, each
// with a warp on every scheduler, and each squad walks its own stretch of the run. A method takes its QUADS at a
// step; in MGM, half of those are keystream and half multipliers.
#pragma once

#include "cuda/resident/mgm.cuh"
#include "cuda/resident/slices.cuh"

// Offsets in a run.
struct Stretch {
    int begin, end;

    // The first half is whole units, and no longer than the second.
    __device__ Stretch half(bool first, int unit) const
    {
        const int middle = begin + (end - begin) / (2 * unit) * unit;
        return first ? Stretch{ begin, middle } : Stretch{ middle, end };
    }
};

// From a thread's first quad of a step.
__device__ inline int distance(unsigned quad)
{
    return quad / 2 * ROW_BYTES + quad % 2 * LINE_BYTES;
}

// A thread's quads of a step. Slices take whole steps, so only their very first quad can lie outside the run.
template <bool Slicing>
struct Step {
    Range in, out;
    int at;

    __device__ Step after(int bytes) const
    {
        return { in, out, at + bytes };
    }

    __device__ int size(unsigned quad) const
    {
        return quad == 0 && at < 0 ? 0 : Slicing ? int{ QUAD_BYTES } : in.size - at - distance(quad);
    }

    __device__ Quad load(unsigned quad) const
    {
        return size(quad) > 0 ? __ldcv(reinterpret_cast<const Quad *>(in.bytes + at + distance(quad))) : Quad{};
    }

    __device__ void store(unsigned quad, Quad bytes) const
    {
        if (!Slicing)
            out.store(at + distance(quad), bytes);
        else if (size(quad) > 0)
            __stwb(reinterpret_cast<Quad *>(out.bytes + at + distance(quad)), bytes);
    }
};

template <class Cipher>
class LongRun
{
  public:
    // Where tables have all of ECB or CTR, run_blocks() is faster.
    __device__ static bool suits(const Work &work)
    {
        return work.team.size == WARPS && work.run.size >= RING_LONG_RUN_BYTES &&
               (work.is_mgm() || ((work.op == JOB_CTR || work.is_ecb()) && may_slice(work)));
    }

    __device__ LongRun(const Cipher &cipher, const Work &work) : cipher_(cipher), work_(work), mgm_(cipher, work)
    {
    }

    __device__ __forceinline__ void run()
    {
        if (work_.is_mgm())
            mgm_.begin();
        walk_own_stretches();
        if (work_.is_mgm())
            mgm_.end();
    }

  private:
    using Counters = typename Cipher::Counters;

    const Cipher &cipher_;
    const Work &work_;
    Mgm<Cipher> mgm_;

    __device__ static bool may_slice(const Work &work)
    {
        return work.desk.brief.header.cipher != JOB_GOST89 && !work.desk.brief.header.link_bound;
    }

    __device__ __forceinline__ void walk_own_stretches()
    {
        const Sliced<Cipher> slices(cipher_, work_.desk);
        const int size = work_.run.size, begin = -work_.lead(), step = step_bytes(Sliced<Cipher>::QUADS);
        const bool first_squad = work_.team.rank < SQUAD_WARPS;
        const int sliced = work_.run.size / 16 * sixteenths() / step * step;
        Stretch by_slices = { begin, begin + sliced }, by_tables = { begin + sliced, size };

        if (sliced == 0)
            by_tables = by_tables.half(first_squad, ROW_BYTES);
        else if (sixteenths() == 16)
            by_slices = by_slices.half(!first_squad, step);
        else if (!first_squad)
            by_slices = {};
        if (sliced > 0 && first_squad)
            by_tables = {};
        if (by_slices.begin < by_slices.end)
            walk<true>(slices, by_slices);
        if (by_tables.begin < by_tables.end)
            walk<false>(cipher_, by_tables);
    }

    __device__ int step_bytes(unsigned quads) const
    {
        return distance(work_.is_mgm() ? quads / 2 : quads);
    }

    // The most that slices take of a run, for both squads to end together. If that is all, both slice.
    __device__ unsigned sixteenths() const
    {
        if (!may_slice(work_))
            return 0;
        return work_.is_mgm() ? Sliced<Cipher>::MGM_SIXTEENTHS : Sliced<Cipher>::SIXTEENTHS;
    }

    // A step's first loads go out before its rounds, and in ECB a step earlier.
    template <bool Slicing, class Method>
    __device__ __forceinline__ void walk(const Method &method, Stretch stretch)
    {
        constexpr unsigned QUADS = Method::QUADS, EARLY = Method::EARLY_QUADS;
        const int bytes = step_bytes(QUADS), warp_start = work_.team.rank % SQUAD_WARPS * 2 * LINE_BYTES;
        const int own = warp_start + lane() * QUAD_BYTES;
        const Range in = { work_.input().bytes, stretch.end }, out = { work_.output().bytes, stretch.end };
        Quad quads[QUADS], text[EARLY] = {};
        Counters y = {}, z = {};

        if (work_.is_ecb())
            load<EARLY>(text, Step<Slicing>{ in, out, stretch.begin + own });
        for (int start = stretch.begin; start + warp_start < stretch.end; start += bytes) {
            const Step<Slicing> step = { in, out, start + own };
            const unsigned row = Slicing ? 0 : unsigned(start - stretch.begin) / ROW_BYTES % Counters::ROWS;

            if (work_.is_ecb()) {
#pragma unroll
                for (unsigned i = 0; i < QUADS; i++)
                    quads[i] = cipher_.begin(i < EARLY ? text[i] : step.load(i));
                if (start + bytes < stretch.end)
                    load<EARLY>(text, step.after(bytes));
            } else {
                if (row == 0)
                    y = Counters(cipher_, mgm_.y(), false, start, own);
                if (work_.is_mgm()) {
                    load<(EARLY < QUADS / 2 ? EARLY : QUADS / 2)>(text, step);
                    if (row == 0)
                        z = Counters(cipher_, mgm_.z(), true, start, own);
#pragma unroll
                    for (unsigned i = 0; i < QUADS; i++)
                        quads[i] = (i % 4 < 2 ? y : z).at(row + i / 4, i % 2);
                } else {
                    load<EARLY>(text, step);
#pragma unroll
                    for (unsigned i = 0; i < QUADS; i++)
                        quads[i] = y.at(row + i / 2, i % 2);
                }
            }
            method.finish(quads, work_.op);
            if (work_.is_mgm())
                store_and_absorb(quads, text, step);
            else
                store(quads, text, step);
        }
    }

    template <unsigned N, class Step>
    __device__ static void load(Quad *text, Step step)
    {
#pragma unroll
        for (unsigned i = 0; i < N; i++)
            text[i] = step.load(i);
    }

    template <unsigned N, unsigned Early, class Step>
    __device__ void store(Quad (&quads)[N], const Quad (&early)[Early], Step step) const
    {
        constexpr unsigned IN_FLIGHT = N < 16 ? N : 16;

        if (!work_.is_ecb()) {
            Quad text[N];
#pragma unroll
            for (unsigned i = 0; i < N + IN_FLIGHT; i++) {
                if (i >= IN_FLIGHT)
                    step.store(i - IN_FLIGHT, quads[i - IN_FLIGHT] ^ text[i - IN_FLIGHT]);
                if (i < N)
                    text[i] = i < Early ? early[i] : step.load(i);
            }
            return;
        }
#pragma unroll
        for (unsigned i = 0; i < N; i++)
            step.store(i, quads[i]);
    }

    // A row at a time, moving the rest down: unrolled, the products would outgrow the instruction cache.
    template <unsigned N, unsigned Early, class Step>
    __device__ void store_and_absorb(Quad (&quads)[N], Quad (&text)[Early], Step step)
    {
        constexpr unsigned HELD = Early < N / 2 ? Early : N / 2;

#pragma unroll 1
        for (unsigned done = 0; done < N / 2; done += 2, step = step.after(ROW_BYTES)) {
            const Quad data[2] = { text[0], text[1] };
#pragma unroll
            for (unsigned i = 2; i < HELD + 2; i++) {
                if (i < HELD)
                    text[i - 2] = text[i];
                else if (done + i < N / 2)
                    text[i - 2] = step.load(i);
            }
#pragma unroll
            for (unsigned line = 0; line < 2; line++)
                step.store(line, mgm_.crypt_quad(data[line], step.size(line), quads[line], quads[2 + line]));
#pragma unroll
            for (unsigned i = 4; i < N; i++)
                quads[i - 4] = quads[i];
        }
    }
};

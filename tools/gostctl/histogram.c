#include "tools/gostctl/histogram.h"

#include <math.h>

enum { STEPS = 1 << HISTOGRAM_PRECISION_BITS };

/* A bucket is a small floating-point number: how far the value was shifted, then the bits that are left. */
void histogram_add(struct histogram *histogram, uint64_t value)
{
    unsigned shift = 63 - HISTOGRAM_PRECISION_BITS - (unsigned)__builtin_clzll(value | STEPS);
    histogram->buckets[shift * STEPS + (value >> shift)]++;
    histogram->count++;
}

static double middle_of(int bucket)
{
    int shift = bucket < STEPS ? 0 : bucket / STEPS - 1;
    return ldexp(bucket - shift * STEPS + 0.5, shift) - 0.5;
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
    for (int bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
        into->buckets[bucket] += from->buckets[bucket];
    into->count += from->count;
}

double histogram_percentile(const struct histogram *histogram, unsigned percent)
{
    uint64_t rank = (histogram->count * percent + 99) / 100;
    int bucket = 0;

    for (uint64_t seen = histogram->buckets[0]; seen < rank;)
        seen += histogram->buckets[++bucket];
    return middle_of(bucket);
}

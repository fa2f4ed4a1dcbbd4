/* histogram.h - percentiles of any number of samples in fixed memory, to within 0.4%. All zeroes is empty. */
#pragma once

#include <stdint.h>

enum { HISTOGRAM_PRECISION_BITS = 7, HISTOGRAM_BUCKETS = (65 - HISTOGRAM_PRECISION_BITS) << HISTOGRAM_PRECISION_BITS };

struct histogram {
    uint64_t count;
    uint64_t buckets[HISTOGRAM_BUCKETS];
};

void histogram_add(struct histogram *histogram, uint64_t value);
void histogram_merge(struct histogram *into, const struct histogram *from);

/* The value that `percent` of the samples do not exceed. */
double histogram_percentile(const struct histogram *histogram, unsigned percent);

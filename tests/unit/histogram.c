/* The percentiles that `gostctl speed` prints. */
#include "tools/gostctl/histogram.h"
#include "tests/support/suite.h"

START_TEST(a_value_of_any_size_comes_back_within_the_precision)
{
    static struct histogram histogram;
    uint64_t value = UINT64_MAX / 3 * (_i % 2 ? 2 : 3) >> _i;

    histogram = (struct histogram){ 0 };
    histogram_add(&histogram, value);
    ck_assert_double_eq_tol(histogram_percentile(&histogram, 50), (double)value, 0.004 * (double)value + 1e-9);
}
END_TEST

START_TEST(percentiles_of_merged_histograms_count_every_sample)
{
    static struct histogram odd, even;

    for (uint64_t value = 1; value <= 100; value++)
        histogram_add(value % 2 ? &odd : &even, value);
    histogram_merge(&odd, &even);
    ck_assert_double_eq(histogram_percentile(&odd, 50), 50);
    ck_assert_double_eq(histogram_percentile(&odd, 99), 99);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_value_of_any_size_comes_back_within_the_precision, 0, 64);
    tcase_add_test(tests, percentiles_of_merged_histograms_count_every_sample);
}

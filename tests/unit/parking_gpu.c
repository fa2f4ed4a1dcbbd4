#include "daemon/base/clock.h"
#include "tests/support/daemon.h"
#include "tests/support/parking.h"
#include "tests/support/suite.h"

START_TEST(no_job_is_lost_as_the_kernel_parks)
{
    race_parking(100000, 40 * MICROSECOND);
}
END_TEST

void add_tests(TCase *tests)
{
    if (gpu_or_skip("no_job_is_lost_as_the_kernel_parks"))
        tcase_add_test(tests, no_job_is_lost_as_the_kernel_parks);
}

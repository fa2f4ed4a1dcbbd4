#include "daemon/base/clock.h"
#include "tests/support/daemon.h"
#include "tests/support/parking.h"
#include "tests/support/suite.h"

START_TEST(no_job_is_lost_as_the_double_parks)
{
    race_parking(1000, 500 * MICROSECOND);
}
END_TEST

void add_tests(TCase *tests)
{
    if (double_or_skip("all"))
        tcase_add_test(tests, no_job_is_lost_as_the_double_parks);
}

/* impls.h - tests that run once for each CPU implementation of the ciphers. */
#pragma once

#include "daemon/gost/cipher.h"
#include "tests/support/suite.h"

/* Adds the test with _i as the index of each of the first `count` of gost_impls[]. Those that this CPU cannot run are
 * reported as skipped. */
void add_test_per_impl(TCase *tests, const TTest *test, size_t count);

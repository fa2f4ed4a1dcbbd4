/* library_data.h - the tests of libgostd's data path, which one suite runs on the CPU and another on the GPU. */
#pragma once

#include "tests/support/suite.h"

void add_stream_tests(TCase *tests);
void add_request_tests(TCase *tests);
void add_sealing_tests(TCase *tests);

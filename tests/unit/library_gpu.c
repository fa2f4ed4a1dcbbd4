#include "tests/support/client.h"
#include "tests/support/library_data.h"

void add_tests(TCase *tests)
{
    if (!gpu_or_skip("all"))
        return;
    add_daemon_fixture(tests, true);
    add_stream_tests(tests);
    add_request_tests(tests);
    add_sealing_tests(tests);
}

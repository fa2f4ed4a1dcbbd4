#include "tests/support/gpu.h"

#include "cuda/gpu.h"
#include "tests/support/suite.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NO_GPU = 77 };

bool gpu_or_skip(const char *name)
{
    int status = 0;

    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        struct gpu_info info;
        if (gpu_open(0, &info) == 0)
            _exit(EXIT_SUCCESS);
        skip_test(name, gpu_error());
        _exit(NO_GPU);
    }
    /* After a crash the tests run, and fail. */
    return child < 0 || waitpid(child, &status, 0) < 0 || !WIFEXITED(status) || WEXITSTATUS(status) != NO_GPU;
}

/* gpu.h - for tests that need a real GPU. CUDA does not survive a fork, so each test opens the device itself. */
#pragma once

#include <stdbool.h>

/* From add_tests(): tries the GPU in a child process. Without one, reports `name` as skipped. */
bool gpu_or_skip(const char *name);

/* fuzz.h - what the libFuzzer targets share. Each other C file here is one target; seeds.py makes its first inputs. */
#pragma once

#include <sanitizer/common_interface_defs.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

/* Through the sanitizer, since standard error is closed to silence the daemon's log. */
#define require(fact)                                                                                                  \
    do {                                                                                                               \
        if (!(fact)) {                                                                                                 \
            __sanitizer_report_error_summary("not so: " #fact);                                                        \
            abort();                                                                                                   \
        }                                                                                                              \
    } while (0)

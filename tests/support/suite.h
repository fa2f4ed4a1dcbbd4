/* suite.h - what every Check suite shares. A file in tests/unit defines add_tests(), and main() is provided. */
#pragma once

/* Check has a deprecated fail() of its own, which must not replace that of daemon/base/error.h. */
#pragma push_macro("fail")
#undef fail
#include <check.h>
#pragma pop_macro("fail")

#include <stddef.h>
#include <stdint.h>

void add_tests(TCase *tests);

/* From add_tests(), in place of a test that cannot run here. It is counted as skipped, never as passed. */
void skip_test(const char *name, const char *reason);

/* A seeded generator, so that a failure repeats. */
uint64_t next_random(uint64_t *seed);
void fill_random(void *bytes, size_t size, uint64_t *seed);

/* Returns the number of bytes. */
size_t from_hex(uint8_t *bytes, const char *hex);

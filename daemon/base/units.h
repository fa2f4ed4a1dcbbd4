/* units.h - sizes, times and rates as people type and read them.
 *
 * A number may have a fraction; its unit may follow a space, in any case. kB, MB, GB, TB are powers of 1000;
 * KiB, MiB, GiB, TiB and the bare K, M, G, T are powers of 1024. */
#pragma once

#include <stdint.h>

/* Each returns 0, -EINVAL, or -ERANGE, and leaves *ret alone on failure. */
int parse_size(const char *text, uint64_t *ret_bytes);            /* "32MiB", "32 mib", "33554432" */
int parse_duration(const char *text, uint64_t *ret_ns);           /* "200us", "1.5 s", "15min", "0" */
int parse_rate(const char *text, uint64_t *ret_bytes_per_second); /* "10GB/s" */

/* Returned by value, for use inside a call: printf("%s", format_size(n).text). */
struct quantity {
    char text[32];
};

struct quantity format_size(uint64_t bytes);          /* "32 MiB" */
struct quantity format_duration(double ns);           /* "6.21 us" */
struct quantity format_rate(double bytes_per_second); /* "46.1 GB/s" */

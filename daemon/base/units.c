#include "daemon/base/units.h"

#include "daemon/base/clock.h"

#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

struct unit {
    const char *name;
    uint64_t scale;
};

#define BINARY(power) (UINT64_C(1) << (10 * (power)))

/* clang-format off */
static const struct unit binary_sizes[] = {
    { "B", 1 }, { "KiB", BINARY(1) }, { "MiB", BINARY(2) }, { "GiB", BINARY(3) }, { "TiB", BINARY(4) }, { 0 } };
static const struct unit decimal_sizes[] = {
    { "B", 1 }, { "kB", 1000 }, { "MB", 1000000 }, { "GB", 1000000000 }, { "TB", 1000000000000 }, { 0 } };
static const struct unit short_sizes[] = {
    { "", 1 }, { "K", BINARY(1) }, { "M", BINARY(2) }, { "G", BINARY(3) }, { "T", BINARY(4) }, { 0 } };
static const struct unit times[] = {
    { "ns", 1 }, { "us", MICROSECOND }, { "ms", MILLISECOND }, { "s", SECOND }, { "min", MINUTE }, { "h", HOUR },
    { "d", 24 * HOUR }, { 0 } };
static const struct unit other_times[] = {
    { "\u00b5s", MICROSECOND }, { "sec", SECOND }, { "second", SECOND }, { "seconds", SECOND }, { "m", MINUTE },
    { "minute", MINUTE }, { "minutes", MINUTE }, { "hour", HOUR }, { "hours", HOUR }, { "day", 24 * HOUR },
    { "days", 24 * HOUR }, { 0 } };
/* clang-format on */

static const struct unit *const size_units[] = { binary_sizes, decimal_sizes, short_sizes, NULL };
static const struct unit *const time_units[] = { times, other_times, NULL };

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, " \t");
}

/* The scale of the unit that, followed by `suffix`, is all of `text`; 0 if there is none. */
static uint64_t find_scale(const struct unit *const *families, const char *text, const char *suffix)
{
    for (; *families; families++)
        for (const struct unit *unit = *families; unit->name; unit++) {
            char whole[16];
            size_t length = (size_t)snprintf(whole, sizeof whole, "%s%s", unit->name, suffix);
            if (strncasecmp(text, whole, length) == 0 && !*skip_blanks(text + length))
                return unit->scale;
        }
    return 0;
}

/* In integers throughout: a byte offset must be exact past 2^53. */
static int parse(const char *text, const struct unit *const *families, const char *suffix, uint64_t *ret)
{
    uint64_t digits = 0, divisor = 1;
    bool in_fraction = false;

    text = skip_blanks(text);
    if (!isdigit((unsigned char)*text))
        return -EINVAL;
    for (; isdigit((unsigned char)*text) || (*text == '.' && !in_fraction); text++) {
        if (*text == '.')
            in_fraction = true;
        else if (__builtin_mul_overflow(digits, 10, &digits) || __builtin_add_overflow(digits, *text - '0', &digits) ||
                 (in_fraction && __builtin_mul_overflow(divisor, 10, &divisor)))
            return -ERANGE;
    }
    text = skip_blanks(text);

    uint64_t scale = digits == 0 && !*text ? 1 : find_scale(families, text, suffix);
    if (scale == 0 || (scale == 1 && divisor > 1))
        return -EINVAL;
    unsigned __int128 value = (unsigned __int128)digits * scale / divisor;
    if (value > UINT64_MAX)
        return -ERANGE;
    *ret = (uint64_t)value;
    return 0;
}

int parse_size(const char *text, uint64_t *ret_bytes)
{
    return parse(text, size_units, "", ret_bytes);
}

int parse_duration(const char *text, uint64_t *ret_ns)
{
    return parse(text, time_units, "", ret_ns);
}

int parse_rate(const char *text, uint64_t *ret_bytes_per_second)
{
    return parse(text, size_units, "/s", ret_bytes_per_second);
}

static struct quantity format(double value, const struct unit *unit, const char *suffix)
{
    struct quantity quantity;

    while (unit[1].name && value >= (double)unit[1].scale)
        unit++;
    value /= (double)unit->scale;
    snprintf(quantity.text, sizeof quantity.text, value < 999.5 ? "%.3g %s%s" : "%.0f %s%s", value, unit->name, suffix);
    return quantity;
}

struct quantity format_size(uint64_t bytes)
{
    return format((double)bytes, binary_sizes, "");
}

struct quantity format_duration(double ns)
{
    return format(ns, times, "");
}

struct quantity format_rate(double bytes_per_second)
{
    return format(bytes_per_second, decimal_sizes, "/s");
}

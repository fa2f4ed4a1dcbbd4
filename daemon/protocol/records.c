#include "daemon/protocol/records.h"

#include <stdarg.h>
#include <stdio.h>

/* Accounts for what a printf has just put at the end. */
static void grow(struct records *records, int length)
{
    if (length < 0 || (size_t)length >= records->capacity - records->size)
        records->overflowed = true;
    if (!records->overflowed)
        records->size += (size_t)length;
}

/* Keeps the NUL that a printf writes. */
static void end_string(struct records *records)
{
    grow(records, snprintf(records->text + records->size, records->capacity - records->size, "%c", '\0'));
}

void records_begin(struct records *records, const char *kind)
{
    records_add(records, "record", "%s", kind);
}

void records_add(struct records *records, const char *name, const char *format, ...)
{
    va_list arguments;

    grow(records, snprintf(records->text + records->size, records->capacity - records->size, "%s=", name));
    va_start(arguments, format);
    grow(records, vsnprintf(records->text + records->size, records->capacity - records->size, format, arguments));
    va_end(arguments);
    end_string(records);
}

void records_add_flag(struct records *records, const char *name, bool value)
{
    records_add(records, name, "%s", value ? "yes" : "no");
}

void records_end(struct records *records)
{
    end_string(records);
}

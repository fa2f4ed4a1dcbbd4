/* records.h - the answer to a query: NUL-terminated "name=value" fields; an empty string ends each record. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct records {
    char *text;
    size_t size, capacity;
    bool overflowed; /* A field did not fit, and nothing was added since. */
};

/* Starts a record with the field "record=KIND". */
void records_begin(struct records *records, const char *kind);

void records_add(struct records *records, const char *name, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* As "yes" or "no". */
void records_add_flag(struct records *records, const char *name, bool value);

void records_end(struct records *records);

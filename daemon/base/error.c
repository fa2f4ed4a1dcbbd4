#include "daemon/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

void error_set(struct error *error, const char *format, ...)
{
    int saved_errno = errno;
    struct error fresh;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(fresh.text, sizeof fresh.text, format, arguments);
    va_end(arguments);
    snprintf(error->text, sizeof error->text, "%s", fresh.text);
    errno = saved_errno;
}

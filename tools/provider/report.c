#include "tools/provider/provider.h"

#include <errno.h>

/* Programs can see these numbers through ERR_GET_REASON(), so they never change. */
enum reason { FAILED = 1, NO_DAEMON, DAEMON_LOST, BAD_ARGUMENT, BAD_DECRYPT, BUSY, TOO_LONG, UNSUPPORTED };

const OSSL_ITEM *provider_reasons(void *provider)
{
    static const OSSL_ITEM reasons[] = {
        { FAILED, "request failed" },
        { NO_DAEMON, "cannot reach the gostd daemon" },
        { DAEMON_LOST, "lost the gostd daemon" },
        { BAD_ARGUMENT, "bad argument" },
        { BAD_DECRYPT, "bad padding or length" },
        { BUSY, "the gostd daemon is busy" },
        { TOO_LONG, "message too long" },
        { UNSUPPORTED, "not supported" },
        { 0, NULL },
    };
    (void)provider;
    return reasons;
}

static enum reason reason_for(int result)
{
    switch (-result) {
    case ECONNREFUSED:
    case EACCES:
        return NO_DAEMON;
    case ECONNRESET:
    case ETIMEDOUT:
    case ECHILD:
        return DAEMON_LOST;
    case EINVAL:
    case ENOKEY:
        return BAD_ARGUMENT;
    case EILSEQ:
        return BAD_DECRYPT;
    case EBUSY:
        return BUSY;
    case EMSGSIZE:
        return TOO_LONG;
    case ENOTSUP:
        return UNSUPPORTED;
    default:
        return FAILED;
    }
}

static void set_error(const struct provider *provider, enum reason reason, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    provider->vset_error(provider->handle, reason, format, arguments);
    va_end(arguments);
}

int provider_report_at(const struct provider *provider, int result, const struct error *error, const char *file,
                       int line, const char *function)
{
    if (result >= 0)
        return 1;
    provider->new_error(provider->handle);
    provider->set_error_debug(provider->handle, file, line, function);
    set_error(provider, reason_for(result), "%s", error->text);
    return 0;
}

#include "tools/gostctl/signals.h"

#include "daemon/base/macros.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>

static atomic_int caught;
static int event_fd = -1;

static void on_signal(int number)
{
    int saved_errno = errno;
    caught = number;
    eventfd_write(event_fd, 1);
    errno = saved_errno;
}

int signals_catch(struct error *error)
{
    static const int numbers[] = { SIGTERM, SIGINT, SIGHUP };
    const struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART | SA_RESETHAND };

    if (event_fd >= 0)
        return 0;
    event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (event_fd < 0)
        return fail(error, errno, "cannot watch for signals: %m");
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction inherited;
        if (sigaction(numbers[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
    }
    return 0;
}

int signals_check(struct error *error)
{
    return caught ? fail(error, EINTR, "stopped by a signal (%s) before the input ended", strsignal(caught)) : 0;
}

int signals_fd(void)
{
    return event_fd;
}

#include "tools/gostctl/signals.h"

#include "daemon/base/clock.h"
#include "daemon/base/macros.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>

static atomic_int caught;
static _Atomic uint64_t first_ns;
static int event_fd = -1;

/* timeout(1) signals its child and then its group, and sudo relays what the terminal has also sent: that is no
 * impatient user, and must not cost a recording its end. */
static void on_signal(int number)
{
    int saved_errno = errno;

    if (!caught) {
        first_ns = now_ns();
    } else if (now_ns() - first_ns >= SECOND) {
        signal(number, SIG_DFL);
        raise(number);
    }
    caught = number;
    eventfd_write(event_fd, 1);
    errno = saved_errno;
}

int signals_catch(struct error *error)
{
    static const int numbers[] = { SIGTERM, SIGINT, SIGHUP };
    const struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };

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

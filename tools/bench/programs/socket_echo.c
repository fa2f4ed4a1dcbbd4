/* socket_echo BYTES - the median round trip of a bare Unix socket between two processes, which no daemon can beat. */
#include "daemon/base/clock.h"
#include "daemon/base/limits.h"
#include "daemon/base/units.h"
#include "tools/gostctl/histogram.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define DURATION_NS (300 * MILLISECOND)

static uint8_t sent[INLINE_BYTES_MAX], received[INLINE_BYTES_MAX];

static void echo(int fd, size_t size)
{
    while (recv(fd, received, size, MSG_WAITALL) == (ssize_t)size && send(fd, received, size, 0) == (ssize_t)size)
        ;
}

static double median_round_trip_ns(int fd, size_t size)
{
    static struct histogram times;

    for (uint64_t start = now_ns(), end = start + DURATION_NS; start < end; start = now_ns()) {
        ssize_t count = send(fd, sent, size, 0) < 0 ? -1 : recv(fd, received, size, MSG_WAITALL);
        histogram_add(&times, now_ns() - start);
        if (count != (ssize_t)size || memcmp(sent, received, size) != 0)
            errx(EXIT_FAILURE, "the echo differs from what was sent");
        sent[times.count % size]++;
    }
    return histogram_percentile(&times, 50);
}

int main(int argc, char **argv)
{
    uint64_t size;
    int fds[2];

    if (argc != 2 || parse_size(argv[1], &size) < 0 || size == 0 || size > sizeof sent)
        errx(EXIT_FAILURE, "expected one size, of at most %s", format_size(sizeof sent).text);
    pid_t child = socketpair(AF_UNIX, SOCK_STREAM, 0, fds) < 0 ? -1 : fork();
    if (child < 0)
        err(EXIT_FAILURE, "cannot start the other side");
    close(fds[child ? 1 : 0]);
    if (child == 0) {
        echo(fds[1], size);
        return EXIT_SUCCESS;
    }
    printf("{\"p50_us\": %.3f}\n", median_round_trip_ns(fds[0], size) / MICROSECOND);
    close(fds[0]);
    waitpid(child, NULL, 0);
    return EXIT_SUCCESS;
}

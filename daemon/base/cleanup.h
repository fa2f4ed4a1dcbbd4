/* cleanup.h - resources that are released when their variable leaves scope. */
#pragma once

#include <errno.h>
#include <unistd.h>

#define CLEANUP(function) __attribute__((cleanup(function)))

/* Closes *fd unless it is negative, and makes it so. Keeps errno. */
static inline void close_fd(int *fd)
{
    int saved_errno = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved_errno;
}

/* Moves a descriptor out of a variable that would close it. */
static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

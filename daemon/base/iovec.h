/* iovec.h - for going on after a partial write. */
#pragma once

#include <sys/uio.h>

/* Takes `bytes` off the front of the list. */
static inline void iovec_skip(struct iovec *parts, size_t count, size_t bytes)
{
    for (struct iovec *part = parts; part < parts + count && bytes > 0; part++) {
        size_t taken = part->iov_len < bytes ? part->iov_len : bytes;
        if (taken > 0)
            *part = (struct iovec){ (char *)part->iov_base + taken, part->iov_len - taken };
        bytes -= taken;
    }
}

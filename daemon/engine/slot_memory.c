#include "daemon/engine/slot_memory.h"

#include "daemon/base/cleanup.h"
#include "daemon/base/secret.h"

#include <fcntl.h>
#include <sys/mman.h>

int slot_memory_create(struct slot *ret, size_t size)
{
    CLEANUP(close_fd) int fd = memfd_create("gostd-slot", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || fallocate(fd, 0, 0, (off_t)size) < 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0)
        return -errno;

    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);
    if (bytes == MAP_FAILED)
        return -errno;
    secret_protect(bytes, size);
    *ret = (struct slot){ .fd = take_fd(&fd), .buffer.host = bytes, .size = size };
    return 0;
}

void slot_memory_destroy(struct slot *slot)
{
    if (!slot->buffer.host)
        return;
    fallocate(slot->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, (off_t)slot->size);
    if (slot->buffer.address) /* A GPU that shares our page tables would write to whatever came here next. */
        (void)!mmap(slot->buffer.host, slot->size, PROT_NONE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    else
        munmap(slot->buffer.host, slot->size);
    close(slot->fd);
    *slot = (struct slot){ .fd = -1 };
}

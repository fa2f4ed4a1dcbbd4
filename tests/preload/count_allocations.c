/* For LD_PRELOAD: counts what the event thread and the workers allocate or map, whichever library does it for them,
 * in the first 8 bytes of the file $GOSTD_TEST_ALLOCATIONS. CUDA's threads are left out: a launch is the driver's. */
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

static atomic_ullong *counter;

__attribute__((constructor)) static void open_counter(void)
{
    const char *path = getenv("GOSTD_TEST_ALLOCATIONS");
    int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    void *page = mmap(NULL, sizeof *counter, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    if (page == MAP_FAILED)
        abort();
    counter = page;
    close(fd);
}

static void note(void)
{
    char name[16] = "";

    prctl(PR_GET_NAME, name);
    if (counter && (syscall(SYS_gettid) == getpid() || strcmp(name, "gostd-worker") == 0))
        ++*counter;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,performance-no-int-to-ptr) */

void *malloc(size_t size)
{
    return note(), __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    return note(), __libc_calloc(count, size);
}

void *realloc(void *old, size_t size)
{
    return note(), __libc_realloc(old, size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return note(), __libc_memalign(alignment, size);
}

int posix_memalign(void **ret, size_t alignment, size_t size)
{
    return (*ret = aligned_alloc(alignment, size)) ? 0 : ENOMEM;
}

void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    return note(), (void *)syscall(SYS_mmap, address, size, protection, flags, fd, offset);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name,performance-no-int-to-ptr) */

#include "tests/double/faults.h"

#include "cuda/job.h"
#include "daemon/base/cleanup.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>

static struct faults own;
struct faults *faults = &own;

__attribute__((constructor)) static void share_with_the_test(void)
{
    const char *file = getenv("GOSTD_TEST_FAULTS");
    if (!file)
        return;

    CLEANUP(close_fd) int fd = open(file, O_RDWR | O_CLOEXEC);
    faults = mmap(NULL, sizeof *faults, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (faults == MAP_FAILED)
        abort();
}

bool faults_pick(const struct job *job)
{
    size_t bytes = 0;

    for (size_t i = 0; i < job->header.run_count; i++)
        bytes += job->runs[i].size;
    return bytes >= faults->victim_bytes;
}

/* Readers give what read() would, however many threads they have. */
#include "tools/libgostd/readers.h"

#include "daemon/base/limits.h"
#include "daemon/base/macros.h"
#include "tests/support/suite.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FILE_BYTES = 11 * MIB + 12345, HELPERS = 5 };

static uint8_t text[FILE_BYTES];
static _Alignas(64 * KIB) uint8_t got[FILE_BYTES + 10 * MIB];

static int make_file(void)
{
    int fd = memfd_create("text", 0);

    for (size_t i = 0; i < FILE_BYTES; i++)
        text[i] = (uint8_t)(i * 2654435761U >> 17);
    ck_assert(pwrite(fd, text, FILE_BYTES, 0) == FILE_BYTES);
    return fd;
}

static ssize_t read_as_if_fast(struct readers *readers, int fd, void *data, size_t size)
{
    readers->recent_busy_ns = readers->recent_bytes = UINT64_C(1) << 50;
    return readers_read(readers, fd, data, size);
}

START_TEST(any_size_from_any_position_gives_the_files_bytes)
{
    static const size_t sizes[] = { 512 * KIB, MIB + 1, 4 * MIB - 32, 9 * MIB };
    struct readers readers = { .most = HELPERS };
    int fd = make_file();
    size_t done = (size_t)lseek(fd, 77, SEEK_SET);

    for (ssize_t count; (count = read_as_if_fast(&readers, fd, got + done, sizes[_i])) != 0; done += (size_t)count)
        ck_assert(count == (ssize_t)MIN(sizes[_i], FILE_BYTES - done) && lseek(fd, 0, SEEK_CUR) == (off_t)done + count);
    ck_assert(done == FILE_BYTES && memcmp(got + 77, text + 77, FILE_BYTES - 77) == 0 && readers.hired >= 3);
    readers_dismiss(&readers);
}
END_TEST

START_TEST(a_failure_comes_after_all_the_bytes_before_it)
{
    struct readers readers = { .most = HELPERS };
    int fd = make_file();

    ck_assert(mprotect(got + MIB, 64 * KIB, PROT_NONE) == 0);
    ssize_t first = read_as_if_fast(&readers, fd, got, 4 * MIB),
            second = read_as_if_fast(&readers, fd, got + MIB, 4 * MIB);
    ck_assert(mprotect(got + MIB, 64 * KIB, PROT_READ | PROT_WRITE) == 0);
    ck_assert(first == MIB && second == -1 && errno == EFAULT && lseek(fd, 0, SEEK_CUR) == MIB &&
              memcmp(got, text, MIB) == 0);
    readers_dismiss(&readers);
}
END_TEST

START_TEST(a_slow_flow_gets_no_thread)
{
    struct readers readers = { .most = HELPERS };
    int fd = make_file();

    while (readers_read(&readers, fd, got, MIB) > 0)
        usleep(2000);
    ck_assert_uint_eq(readers.hired, 0);
}
END_TEST

START_TEST(on_few_cores_a_caller_that_keeps_up_gets_no_thread)
{
    static const struct {
        unsigned most, percent_reading, helpers;
    } flows[] = { { 1, 40, 0 }, { 1, 60, 1 }, { HELPERS, 10, 0 }, { HELPERS, 40, HELPERS } };
    struct readers readers = { .most = flows[_i].most, .recent_bytes = UINT64_C(1) << 50, .recent_ns = 100000 };

    readers.recent_busy_ns = flows[_i].percent_reading * readers.recent_ns / 100;
    ck_assert(readers_read(&readers, make_file(), got, MIB) == MIB && memcmp(got, text, MIB) == 0);
    ck_assert_uint_eq(readers.hired, flows[_i].helpers);
    readers_dismiss(&readers);
}
END_TEST

START_TEST(a_child_lets_go_without_the_parents_threads)
{
    struct readers readers = { .most = HELPERS };
    int fd = make_file(), status;

    read_as_if_fast(&readers, fd, got, MIB);
    pid_t child = fork();
    if (child == 0) {
        readers_dismiss(&readers);
        _exit(EXIT_SUCCESS);
    }
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
    ck_assert(read_as_if_fast(&readers, fd, got, MIB) == MIB && memcmp(got, text + MIB, MIB) == 0);
    readers_dismiss(&readers);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, any_size_from_any_position_gives_the_files_bytes, 0, 4);
    tcase_add_test(tests, a_failure_comes_after_all_the_bytes_before_it);
    tcase_add_test(tests, a_slow_flow_gets_no_thread);
    tcase_add_loop_test(tests, on_few_cores_a_caller_that_keeps_up_gets_no_thread, 0, 4);
    tcase_add_test(tests, a_child_lets_go_without_the_parents_threads);
}

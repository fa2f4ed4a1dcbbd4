/* gostctl's output files on a file system without O_TMPFILE. tests/e2e/test_streams.py covers the usual kind. */
#include "tools/gostctl/output.h"
#include "tests/support/suite.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Stands in for the C library's. */
int openat_as_on_fat(int directory_fd, const char *path, int flags, mode_t mode) __asm__("openat");
int openat_as_on_fat(int directory_fd, const char *path, int flags, mode_t mode)
{
    if ((flags & O_TMPFILE) == O_TMPFILE) {
        errno = EOPNOTSUPP;
        return -1;
    }
    return (int)syscall(SYS_openat, directory_fd, path, flags, mode);
}

static char folder[32];
static struct error error;

static void enter_folder(void)
{
    snprintf(folder, sizeof folder, "/tmp/gostd-output-XXXXXX");
    ck_assert(mkdtemp(folder) && chdir(folder) == 0);
}

static size_t hidden_files(void)
{
    glob_t found = { 0 };
    size_t count = glob(".gostctl-*", 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}

static void leave_folder(void)
{
    ck_assert_uint_eq(hidden_files(), 0);
    ck_assert(unlink("file") == 0 && rmdir(folder) == 0);
}

static struct output begin(const char *text, unsigned flags)
{
    struct output output;
    ck_assert_int_eq(output_open(&output, "file", flags, &error), 0);
    ck_assert_int_eq(output_write(&output, text, strlen(text), &error), 0);
    return output;
}

static int commit(struct output output)
{
    int r = output_commit(&output, &error);
    output_close(&output);
    return r;
}

static void expect_contents(const char *expected)
{
    char text[16] = "";
    FILE *file = fopen("file", "re");

    ck_assert(file && fgets(text, sizeof text, file));
    fclose(file);
    ck_assert_str_eq(text, expected);
}

START_TEST(a_file_is_replaced_by_a_commit_alone)
{
    ck_assert_int_eq(commit(begin("first", 0)), 0);
    struct output dropped = begin("second", 0);
    ck_assert_uint_eq(hidden_files(), 1);
    output_close(&dropped);
    expect_contents("first");
    ck_assert_int_eq(commit(begin("third", 0)), 0);
    expect_contents("third");
}
END_TEST

START_TEST(an_exclusive_file_gives_way_to_one_made_meanwhile)
{
    struct output late = begin("late", OUTPUT_EXCLUSIVE);
    ck_assert_int_eq(commit(begin("early", OUTPUT_EXCLUSIVE)), 0);
    ck_assert_int_eq(commit(late), -EEXIST);
    expect_contents("early");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, enter_folder, leave_folder);
    tcase_add_test(tests, a_file_is_replaced_by_a_commit_alone);
    tcase_add_test(tests, an_exclusive_file_gives_way_to_one_made_meanwhile);
}

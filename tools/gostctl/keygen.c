/* keygen.c - a new key file. */
#include "daemon/base/cleanup.h"
#include "daemon/protocol/keyfile.h"
#include "tools/gostctl/command.h"
#include "tools/gostctl/output.h"

#include <string.h>

static const struct flag flag_new_file = { "output", 'o', "FILE", "the file to create, or - for standard output" };

static int write_new_key(struct output *output, struct error *error)
{
    uint8_t key[KEY_BYTES];
    char line[2 * KEY_BYTES + 1];

    if (getentropy(key, sizeof key) < 0)
        return fail(error, errno, "cannot get random bytes: %m");
    format_hex(line, key, sizeof key);
    line[sizeof line - 1] = '\n';
    int r = output_write(output, line, sizeof line, error);
    explicit_bzero(key, sizeof key);
    explicit_bzero(line, sizeof line);
    return r;
}

static int run_keygen(const struct arguments *arguments, struct error *error)
{
    CLEANUP(output_close) struct output output = OUTPUT_CLOSED;
    const char *path = flag_text(arguments, &flag_new_file);

    if (!path)
        return fail(error, EINVAL, "name the new key file with -o FILE");
    int r = output_open(&output, path, OUTPUT_EXCLUSIVE | OUTPUT_PRIVATE, error);
    if (r == 0)
        r = write_new_key(&output, error);
    return r < 0 ? r : output_commit(&output, error);
}

const struct command command_keygen = {
    .name = "keygen",
    .summary = "make a random key",
    .synopsis = "-o FILE",
    .notes = "Needs no daemon. The file gets mode 0600, and an existing one is never replaced.\n"
             "Keep a copy elsewhere: without the key, nothing encrypted under it can be read.\n",
    .flags = FLAGS(&flag_new_file),
    .run = run_keygen,
};

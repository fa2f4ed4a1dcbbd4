/* rekey.c - gostctl rekey. */
#include "daemon/base/cleanup.h"
#include "tools/gostctl/client.h"
#include "tools/gostctl/command.h"

#include <fcntl.h>
#include <stdio.h>

static int rekey_path(gostd *connection, const char *path, const char *key_name, struct error *error)
{
    CLEANUP(close_fd) int fd = open(path, O_RDWR | O_CLOEXEC | O_NOCTTY);
    int r = fd < 0 ? fail(error, errno, "%m") : client_check(gostd_rekey(connection, fd, key_name), error);

    return r < 0 ? fail(error, r == -ENOTSUP ? EBADMSG : -r, "%s: %s", path, error->text) : 0;
}

static int run_rekey(const struct arguments *arguments, struct error *error)
{
    CLEANUP(client_disconnect) gostd *connection = NULL;
    const char *key_name = flag_text(arguments, &flag_key);
    size_t failures = 0;

    if (!key_name)
        return fail(error, EINVAL, "give the new key with --key NAME");
    int r = client_connect(arguments, 0, &connection, error);
    if (r < 0)
        return r;
    for (char **path = arguments->operands; *path; path++) {
        int result = rekey_path(connection, *path, key_name, error);
        if (result < 0 && arguments->operand_count > 1)
            fprintf(stderr, "gostctl: %s\n", error->text);
        if (result < 0 && failures++ == 0)
            r = result;
    }
    if (r < 0 && arguments->operand_count > 1)
        return fail(error, -r, "%zu of %zu files were not rekeyed", failures, arguments->operand_count);
    return r;
}

const struct command command_rekey = {
    .name = "rekey",
    .summary = "move sealed files to another key, rewriting only their headers",
    .synopsis = "--key NAME FILE...",
    .notes = "Needs the right to open under the old key and to seal under the new. A power cut leaves each file\n"
             "openable. Copies made earlier still open under the old key.\n",
    .flags = FLAGS(&flag_key),
    .operands_min = 1,
    .operands_max = ANY_NUMBER,
    .run = run_rekey,
};

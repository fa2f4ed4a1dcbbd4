/* Encrypts a message with kuznyechik-mgm under a fresh key, decrypts it, and shows that a change is noticed.
 *
 *     cc client.c $(pkg-config --cflags --libs gostd) -o client && ./client "some text" */
#include <gostd.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

enum { TEXT_MAX = 1000 };

static void check(int result)
{
    if (result < 0) {
        fprintf(stderr, "client: %s\n", gostd_last_error());
        exit(1);
    }
}

int main(int argc, char **argv)
{
    if (argc != 2 || strlen(argv[1]) > TEXT_MAX) {
        fprintf(stderr, "usage: client TEXT    (at most %d bytes)\n", TEXT_MAX);
        return 2;
    }

    unsigned char key[GOSTD_KEY_SIZE], nonce[16];
    if (getrandom(key, sizeof key, 0) < 0 || getrandom(nonce, sizeof nonce, 0) < 0)
        return 1;
    nonce[0] &= 0x7f; /* MGM keeps the top bit for itself. */

    struct gostd_options options = {
        .size = sizeof options,
        .algorithm = "kuznyechik-mgm",
        .key = key, /* Or .key_name, for a key that only the daemon holds. */
        .key_size = sizeof key,
        .iv = nonce,
        .iv_size = sizeof nonce,
    };
    char secret[TEXT_MAX + GOSTD_MARGIN], text[sizeof secret + GOSTD_MARGIN];
    size_t secret_size, text_size;

    gostd *connection;
    check(gostd_connect(NULL, &connection));
    check(gostd_crypt(connection, &options, argv[1], strlen(argv[1]), secret, &secret_size));

    options.flags = GOSTD_DECRYPT;
    check(gostd_crypt(connection, &options, secret, secret_size, text, &text_size));
    printf("%zu bytes with the tag decrypt to: %.*s\n", secret_size, (int)text_size, text);

    secret[0] ^= 1;
    if (gostd_crypt(connection, &options, secret, secret_size, text, &text_size) == -EBADMSG)
        printf("with one bit changed: %s\n", gostd_last_error());

    gostd_disconnect(connection);
    return 0;
}

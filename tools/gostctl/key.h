/* key.h - the file that --key-file names. */
#pragma once

#include "daemon/base/limits.h"
#include "tools/gostctl/arguments.h"

/* Refuses a key file that the output would destroy, and a pipe that is the input too. */
int key_read(const struct arguments *arguments, uint8_t ret[KEY_BYTES], struct error *error);

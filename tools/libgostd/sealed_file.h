/* sealed_file.h - the caller's struct gostd_file, whether it is a descriptor or functions. */
#pragma once

#include "daemon/base/error.h"
#include "tools/libgostd/gostd.h"

#include <sys/types.h>

/* Checks the caller's structure and takes a copy. */
int file_import(struct gostd_file *ret, const struct gostd_file *file);

/* Whatever one read gives: 0 at the end. */
ssize_t file_read_some(const struct gostd_file *file, void *data, size_t size, struct error *error);

/* Fewer than `size` bytes only at the end. */
ssize_t file_read(const struct gostd_file *file, void *data, size_t size, struct error *error);

int file_write(const struct gostd_file *file, const void *data, size_t size, struct error *error);
int64_t file_seek(const struct gostd_file *file, int64_t offset, int whence, struct error *error);

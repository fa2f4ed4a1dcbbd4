/* paths.h - the `benchmark` section: what to measure, and when. */
#pragma once

#include "daemon/base/limits.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { CONFIG_PATHS_MAX = 96, PATH_REPEATS_MAX = 101 };

enum path_kind { PATH_COPY, PATH_ACCESS, PATH_TRANSPOSE, PATH_CIPHER, PATH_LATENCY, PATH_SERVICE };

enum copy_direction { COPY_HOST_TO_DEVICE, COPY_DEVICE_TO_HOST, COPY_BOTH, COPY_DEVICE_TO_DEVICE, COPY_HOST_TO_HOST };
enum copy_memory { MEMORY_PINNED, MEMORY_PAGEABLE, MEMORY_WRITE_COMBINED, MEMORY_MEMFD, MEMORY_MANAGED };
enum copy_method { COPY_BY_ENGINE, COPY_BY_KERNEL };
enum access_pattern { ACCESS_COALESCED, ACCESS_STRIDED, ACCESS_MISALIGNED };
enum transpose_method { TRANSPOSE_CPU, TRANSPOSE_NAIVE, TRANSPOSE_TILED };
enum table_place { TABLES_GLOBAL, TABLES_CONSTANT, TABLES_TEXTURE, TABLES_SHARED, TABLES_PER_LANE };
enum table_layout { LAYOUT_EXPANDED, LAYOUT_PLAIN };
enum latency_space { SPACE_GLOBAL, SPACE_L2, SPACE_CONSTANT, SPACE_TEXTURE, SPACE_SHARED, SPACE_HOST };

enum service_measure {
    SERVICE_RESIDENT, /* One request on a running kernel. */
    SERVICE_LAUNCH,   /* The same with a launch of its own, to the end of that launch. */
    SERVICE_WAKE,     /* The same on a parked kernel, until the answer. */
    SERVICE_CPU,      /* `algorithm` on one core. */
    SERVICE_TRANSFER, /* The share of a request's time that goes to crossing the link. */
    SERVICE_KERNEL,   /* The resident kernel on device memory. */
};

/* A path with a list of sizes becomes one of these for each, named NAME/SIZE. */
struct config_path {
    unsigned line;
    char name[NAME_BYTES_MAX];
    enum path_kind kind;
    uint64_t size; /* Bytes. For PATH_CIPHER, 8 * blocks; for PATH_LATENCY, the span walked, or 0 to suit the space. */
    unsigned repeats;
    uint64_t floor_bytes_per_second; /* 0 for none. */
    uint64_t ceiling_ns;             /* What a floor is to a path that measures time. */
    union {
        struct {
            enum copy_direction direction;
            enum copy_memory memory;
            enum copy_method method;
            uint64_t piece; /* Bytes per copy; 0 for all at once. */
        } copy;
        struct {
            enum access_pattern pattern;
            unsigned stride; /* In words. */
        } access;
        struct {
            enum transpose_method method;
            bool count_transfer;
        } transpose;
        struct {
            enum table_place tables;
            enum table_layout layout;
        } cipher;
        struct {
            enum latency_space space;
        } latency;
        struct {
            enum service_measure measure;
            char algorithm[NAME_BYTES_MAX];
        } service;
    };
};

struct config_benchmark {
    uint64_t first_after_ns, interval_ns; /* An interval of NEVER turns the schedule off. */
    uint64_t max_defer_ns;
    uint64_t deadline_ns; /* For one path. */
    uint64_t max_memory;  /* That one path may take, on the host and the device together. */
    size_t path_count;
    struct config_path paths[CONFIG_PATHS_MAX];
};

/* The word that stands for a kind in the file. */
const char *path_kind_name(enum path_kind kind);

/* route.h - which engine is faster for a kind and size of request. Pure.
 *
 * Estimates start from a model of measured speeds, and then follow the times that requests really take. The slower
 * engine gets a short trial whenever that would cost a hundredth of the time since its last one. */
#pragma once

#include "daemon/gost/algorithm.h"

enum engine_kind { ENGINE_AUTO, ENGINE_CPU, ENGINE_GPU }; /* As on the wire. */

enum { ROUTE_SIZE_CLASSES = 32 };

struct route_key {
    const struct gost_algorithm *algorithm;
    bool decrypt, batch;
    size_t size;
};

struct route_cell {
    float ns_per_byte[2]; /* CPU, GPU; 0 until the first request. */
    float credit_ns;      /* Time served since the last trial. */
    uint8_t trial_engine, trial_requests_left;
};

struct router {
    double cpu_ns_per_byte[GOST_ALGORITHMS][2]; /* On one core, by direction. */
    unsigned cores;
    double gpu_latency_ns, gpu_ns_per_byte;
    struct route_cell cells[GOST_ALGORITHMS][2][2][ROUTE_SIZE_CLASSES];
};

struct route {
    enum engine_kind engine;
    float weight; /* How far this request's time may move the estimate. */
    bool trial;
};

struct route route_choose(struct router *router, const struct route_key *key);

/* For a request that was not routed, whose time is worth knowing all the same. */
struct route route_forced(enum engine_kind engine);

/* `ns` is the request's time, divided by the number that shared its engine. */
void route_observe(struct router *router, const struct route_key *key, struct route route, double ns);

/* The size from which the GPU is faster up to `largest`; 0 if it is not faster there. */
size_t route_crossover(const struct router *router, const struct gost_algorithm *algorithm, bool decrypt,
                       size_t largest);

double route_one_core_ns(const struct router *router, const struct route_key *key);

/* Scales the model of every algorithm on the same cipher to a better measurement of one of them. */
void route_rescale_cpu(struct router *router, const struct gost_algorithm *measured, double ns_per_byte);

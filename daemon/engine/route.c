#include "daemon/engine/route.h"

#include "daemon/base/macros.h"

enum {
    TRIAL_REQUESTS = 5,
    TRIAL_WARM_UPS = 2,  /* A long-parked kernel parks again after one job, so the second wakes it too. */
    TRIAL_PAYBACK = 100, /* Trials take this share of the time. */
    WARM_UP_NS = TRIAL_WARM_UPS * 150000,
    LOSS_MAX_NS = 5000000, /* One stall must not put off the next trial for long. */
    MEMORY_NS = 8000000,   /* Long beside a waking, and a few of another process's turns on the GPU. */
    WORKER_HANDOFF_NS = 30000,
    SMALLEST_SIZE = 64,
};

static const float STEADY_WEIGHT = 0.25F;
static const double LOST_TRIAL_FACTOR = 2;
static const double FURTHER_CORE_WORTH = 0.4; /* Cores share their memory, and often their vector units. */

static unsigned size_class(size_t size)
{
    return MIN(63U - (unsigned)__builtin_clzll(size | 1), ROUTE_SIZE_CLASSES - 1U);
}

#define CELL(router, key)                                                                                              \
    (&(router)->cells[(key)->algorithm - gost_algorithms][(key)->decrypt][(key)->batch][size_class((key)->size)])

double route_one_core_ns(const struct router *router, const struct route_key *key)
{
    return router->cpu_ns_per_byte[key->algorithm - gost_algorithms][key->decrypt] * (double)key->size;
}

static double modelled_ns(const struct router *router, const struct route_key *key, enum engine_kind engine)
{
    double cores = 1 + FURTHER_CORE_WORTH * (router->cores - 1);
    double alone = route_one_core_ns(router, key), shared = WORKER_HANDOFF_NS + alone / cores;

    if (engine == ENGINE_GPU)
        return router->gpu_latency_ns + router->gpu_ns_per_byte * (double)key->size;
    return MIN(alone, shared);
}

static double estimated_ns(const struct router *router, const struct route_key *key, enum engine_kind engine)
{
    double learned = CELL(router, key)->ns_per_byte[engine == ENGINE_GPU];
    return learned > 0 ? learned * (double)key->size : modelled_ns(router, key, engine);
}

struct route route_forced(enum engine_kind engine)
{
    return (struct route){ .engine = engine, .weight = STEADY_WEIGHT };
}

struct route route_choose(struct router *router, const struct route_key *key)
{
    /* Done on one core well before the GPU could answer at all. */
    if (2 * route_one_core_ns(router, key) < router->gpu_latency_ns)
        return route_forced(ENGINE_CPU);

    struct route_cell *cell = CELL(router, key);
    if (cell->trial_requests_left > 0) {
        int counted = TRIAL_REQUESTS - TRIAL_WARM_UPS - --cell->trial_requests_left;
        return (struct route){ cell->trial_engine, counted > 0 ? 1.0F / (float)counted : 0, true };
    }

    double cpu = estimated_ns(router, key, ENGINE_CPU), gpu = estimated_ns(router, key, ENGINE_GPU);
    double trial_cost = TRIAL_REQUESTS * (MAX(cpu, gpu) - MIN(cpu, gpu)) + WARM_UP_NS;
    cell->credit_ns += (float)MIN(cpu, gpu);
    if (cell->credit_ns > TRIAL_PAYBACK * trial_cost) {
        cell->credit_ns = 0;
        cell->trial_engine = gpu < cpu ? ENGINE_CPU : ENGINE_GPU;
        cell->trial_requests_left = TRIAL_REQUESTS;
    }
    return route_forced(gpu < cpu ? ENGINE_GPU : ENGINE_CPU);
}

/* Time over requests, for the last MEMORY_NS. Stalls count for as long as they last, so a rare one hardly does. */
static double mean_over_time(double mean_ns, double ns, double weight_max)
{
    double weight = MIN(ns / MEMORY_NS, weight_max);
    return 1 / ((1 - weight) / mean_ns + weight / MAX(ns, 1.0));
}

void route_observe(struct router *router, const struct route_key *key, struct route route, double ns)
{
    if (key->size == 0)
        return;

    struct route_cell *cell = CELL(router, key);
    double before = estimated_ns(router, key, route.engine);
    double rival = estimated_ns(router, key, route.engine == ENGINE_GPU ? ENGINE_CPU : ENGINE_GPU);
    if (route.trial && ns > LOST_TRIAL_FACTOR * rival + WARM_UP_NS) { /* As behind another process's turn on the GPU. */
        cell->trial_requests_left = 0;
        cell->credit_ns -= (float)(TRIAL_PAYBACK * MIN(ns - rival, LOSS_MAX_NS));
        route.weight = MAX(route.weight, STEADY_WEIGHT);
    }
    double after = route.trial ? before + route.weight * (ns - before) : mean_over_time(before, ns, route.weight);
    cell->ns_per_byte[route.engine == ENGINE_GPU] = (float)(after / (double)key->size);
}

size_t route_crossover(const struct router *router, const struct gost_algorithm *algorithm, bool decrypt,
                       size_t largest)
{
    struct route_key key = { .algorithm = algorithm, .decrypt = decrypt, .size = largest };
    size_t crossover = 0;

    for (; key.size >= SMALLEST_SIZE; key.size /= 2) {
        if (estimated_ns(router, &key, ENGINE_GPU) >= estimated_ns(router, &key, ENGINE_CPU))
            break;
        crossover = key.size;
    }
    return crossover;
}

void route_rescale_cpu(struct router *router, const struct gost_algorithm *measured, double ns_per_byte)
{
    double factor = ns_per_byte / router->cpu_ns_per_byte[measured - gost_algorithms][0];

    for (size_t i = 0; i < 2 * GOST_ALGORITHMS; i++)
        if (gost_algorithms[i / 2].cipher == measured->cipher)
            router->cpu_ns_per_byte[i / 2][i % 2] *= factor;
}

/* nccl-tests' command line and environment variables. */
#ifndef CM_PERF_FLAGS_H
#define CM_PERF_FLAGS_H

#include "src/import/terms.h"

/* nccl-tests' exit statuses. */
enum cm_perf_status {
    CM_PERF_OK = 0,
    CM_PERF_INTERNAL = 1,
    CM_PERF_CUDA = 2,
    CM_PERF_NCCL = 3,
    CM_PERF_TIMEOUT = 4,
    CM_PERF_NOT_IMPLEMENTED = 5,
    CM_PERF_USAGE = 6,
    CM_PERF_WRONG = 7,
    CM_PERF_BAD_SIZE = 255,
};

/* For a type, an operator or a root. */
enum { CM_PERF_ALL = -1 };
enum cm_perf_average { CM_FIRST_RANK, CM_MEAN_RANK, CM_FASTEST_RANK, CM_SLOWEST_RANK };

/* A flag as it was given. Ours, which have no letter, have one above 255. */
struct cm_given_flag {
    int letter;
    const char *value;
};

struct cm_perf_flags {
    const struct cm_nccl_test *collective;
    int64_t threads, gpus, least_bytes, most_bytes, step_bytes, step_factor;
    int64_t iterations, aggregated, warmup, cycles, parallel_init, checks, op, type, root;
    int64_t blocking, null_stream, timeout_s, graph_launches, cpu_time, timestamps, average;
    int64_t registration, cta_policy, device_kernel, device_ctas, memory, unalign;
    int64_t per_iteration, skipped;
    const char *json_path;
    int backend;
    bool share_device, help;

    struct cm_given_flag *given; /* to free */
    int given_count;
};

/* `argv[1]` is the verb. Gives CM_PERF_OK, or the status that the error deserves. */
int cm_perf_read_flags(int argc, char **argv, struct cm_perf_flags *, struct cm_error *);
/* "-b" or "--backend". */
const char *cm_perf_flag_name(int letter, char name[32]);
void cm_perf_print_help(void);

#endif

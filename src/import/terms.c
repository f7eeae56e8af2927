#include "src/import/terms.h"

#include <math.h>
#include <string.h>
#include <strings.h>

const struct cm_nccl_test cm_nccl_tests[] = {
    {"all_reduce", "all_reduce", NULL, CM_BUS_TWICE},
    {"all_gather", "all_gather", "none", CM_BUS_OTHERS, .shares = true},
    {"reduce_scatter", "reduce_scatter", NULL, CM_BUS_OTHERS, .shares = true},
    {"broadcast", "broadcast", "none", CM_BUS_WHOLE, .rooted = true},
    {"reduce", "reduce", NULL, CM_BUS_WHOLE, .rooted = true},
    {"alltoall", "all_to_all", "none", CM_BUS_OTHERS, .shares = true, .never_placed = true},
    {"alltoallv", "all_to_allv", "none", CM_BUS_OTHERS, .shares = true, .never_placed = true,
     .uneven = true},
    {"gather", "gather", "none", CM_BUS_OTHERS, .rooted = true, .shares = true},
    {"scatter", "scatter", "none", CM_BUS_OTHERS, .rooted = true, .shares = true},
    {"sendrecv", "sendrecv", "sum", CM_BUS_WHOLE, .never_placed = true},
    {"hypercube", "hypercube", "", CM_BUS_OTHERS, .shares = true, .bus_is_alg = true},
    {0},
};

const char *const cm_nccl_types[] = {"int8",   "uint8",  "int32", "uint32", "int64",
                                     "uint64", "half",   "float", "double", "bfloat16",
                                     "f8e4m3", "f8e5m2", NULL};
const char *const cm_nccl_types_ours[] = {"int8",     "uint8",    "int32", "uint32", "int64",
                                          "uint64",   "fp16",     "fp32",  "fp64",   "bf16",
                                          "fp8_e4m3", "fp8_e5m2", NULL};
const int cm_nccl_type_bytes[] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};

const char *const cm_nccl_ops[] = {"sum", "prod", "max", "min", "avg", "mulsum", NULL};
const char *const cm_nccl_ops_ours[] = {"sum", "prod", "max", "min", "avg", "premulsum", NULL};

static bool is_named(const char *given, size_t length, const char *name)
{
    return strlen(name) == length && strncasecmp(given, name, length) == 0;
}

const struct cm_nccl_test *cm_find_nccl_test(const char *name)
{
    const char *slash = strrchr(name, '/');
    name = slash ? slash + 1 : name;
    const char *suffix = strstr(name, "_perf");
    size_t length = suffix ? (size_t)(suffix - name) : strlen(name);
    for (const struct cm_nccl_test *test = cm_nccl_tests; test->name; test++)
        if (is_named(name, length, test->name) || is_named(name, length, test->workload))
            return test;
    return NULL;
}

double cm_bus_factor(enum cm_bus_rule rule, int64_t ranks)
{
    double count = ranks > 0 ? (double)ranks : NAN;
    return rule == CM_BUS_WHOLE ? 1 : (rule == CM_BUS_TWICE ? 2 : 1) * (count - 1) / count;
}

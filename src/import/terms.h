/* nccl-tests' names and definitions, beside ours. `import` reads them and `perf` writes them. */
#ifndef CM_TERMS_H
#define CM_TERMS_H

#include "src/support/support.h"

enum cm_bus_rule {
    CM_BUS_WHOLE,  /* 1 */
    CM_BUS_OTHERS, /* (n - 1) / n */
    CM_BUS_TWICE,  /* 2 (n - 1) / n */
};

struct cm_nccl_test {
    const char *name; /* the program's, without _perf */
    const char *workload;
    const char *op;       /* what its redop column always says; NULL where it reduces */
    enum cm_bus_rule bus; /* busbw over size / time */
    bool rooted;
    bool shares;       /* `count` is of one rank's share, and `size` of them all */
    bool never_placed; /* in place, it overwrites its own input and is not checked */
    bool bus_is_alg;   /* its algbw is the same as its busbw */
    bool uneven;       /* `size` is the busiest rank's */
};
/* Ended by an empty one. */
extern const struct cm_nccl_test cm_nccl_tests[];

/* By our name or theirs, with or without a folder, _perf and a suffix. NULL if there is none. */
const struct cm_nccl_test *cm_find_nccl_test(const char *name);
/* NaN if it depends on the ranks, and they are not known. */
double cm_bus_factor(enum cm_bus_rule, int64_t ranks);

/* Each is in the order that `all` takes, is ended by NULL, and has our names in the same order. */
extern const char *const cm_nccl_types[], *const cm_nccl_types_ours[];
extern const int cm_nccl_type_bytes[];
extern const char *const cm_nccl_ops[], *const cm_nccl_ops_ours[];

/* Where `perf` could not measure in place, it says so with this line. */
#define CM_REPEATED_COLUMNS "In place cannot be checked here, so those columns repeat out of place"

#endif

#ifndef CM_BENCH_H
#define CM_BENCH_H

#include "src/measure/measurement.h"

struct bench {
    const char *name, *unit;
    /* Each gives its side's figure on the leader. */
    double (*ours)(struct cm_runner *, const struct bench *);
    double (*baseline)(struct cm_runner *, const struct bench *);
    int turns;
    double target;
    bool at_most, difference; /* the difference is in microseconds, in place of the ratio */
    const char *line;         /* a workload and its settings */
    int samples;
    int64_t size, copies;
};

/* The time and rates that the runner reports for a case such as "gemm m=8". */
struct cm_summary_row bench_measure(struct cm_runner *, const char *line, int samples);
/* Prints a line. */
void bench_compare(struct cm_runner *, const struct bench *);

void bench_gemm(struct cm_runner *);
void bench_stream(struct cm_runner *);
void bench_attention(struct cm_runner *);
void bench_sampler(struct cm_runner *);
void bench_all_reduce(struct cm_runner *);

#endif

/*
 * Attention for one new query of each request, against that request's keys and values in a paged
 * cache: out = softmax(q K^T / sqrt(head_dim)) V, with the natural logarithm of each row's sum of
 * exponentials. Consecutive query heads share a KV head.
 *
 * A caller lays the problem out once, makes a schedule on the host whenever the lengths change, and
 * launches. No grid or address depends on the lengths, so one graph serves every schedule.
 */
#ifndef CM_DECODE_H
#define CM_DECODE_H

#include <clustermark/workload.h>

struct cm_decode {
    enum cm_dtype dtype;
    int64_t batch, heads, kv_heads, head_dim;
    int64_t pages, page_size; /* of the whole cache; a page has `page_size` keys of each KV head */
    int64_t table_width;      /* no request has more pages */
    int64_t prefix;           /* every request starts with the same so many keys; may be 0 */
};

/* All are on the device, and 16-byte aligned. */
struct cm_decode_operands {
    const void *q;           /* [batch][heads][head_dim] */
    const void *k, *v;       /* [pages][kv_heads][page_size][head_dim] */
    const int32_t *table;    /* [batch][table_width]: each request's pages, the prefix's first */
    const int32_t *schedule; /* a copy of what cm_decode_schedule wrote */
    void *out;               /* like `q` */
    float *lse;              /* [batch][heads] */
    float *workspace;
};

/* A problem on one implementation and device. */
struct cm_decode_layout {
    struct cm_decode problem;
    int64_t schedule_words, workspace_floats; /* enough for any lengths */

    /* For the schedule and the kernels. */
    int workers, free_rows;
    int64_t merges_at;    /* words into the schedule */
    int64_t partial_rows; /* the workspace has their results, and then their log-sum-exps */
};

struct cm_decode_impl {
    struct cm_impl impl;
    int workers_per_unit; /* for each multiprocessor or thread */
    int free_rows;        /* so many queries take about as long over a key as one does */
    bool (*supports)(const struct cm_decode *, const struct cm_device_info *, struct cm_error *why);
    /* Optional: readies the device, outside timing. */
    void (*plan)(struct cm_case *, const struct cm_decode_layout *);
    void (*launch)(struct cm_stream *, const struct cm_decode_layout *,
                   const struct cm_decode_operands *);
};

extern const struct cm_decode_impl cm_decode_simd, cm_decode_mma;
extern const struct cm_impl *const cm_decode_impls[];

/* Touches no device. False, with the reason, if the implementation cannot run the problem. */
bool cm_decode_lay_out(struct cm_decode_layout *, const struct cm_decode_impl *,
                       const struct cm_decode *, const struct cm_device_info *,
                       struct cm_error *why);

struct cm_decode_packing {
    int64_t pieces;
    double balance; /* the workers' mean load over the largest */
};

/*
 * Cuts the requests into pieces and shares them out, into `schedule_words` of host memory. A length
 * counts the prefix and at least one key more, and fits the table.
 */
struct cm_decode_packing cm_decode_schedule(const struct cm_decode_layout *, const int32_t *lengths,
                                            int32_t *schedule);

#endif

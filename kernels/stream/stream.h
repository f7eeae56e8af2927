/* STREAM's four loops over vectors. */
#ifndef CM_STREAM_H
#define CM_STREAM_H

#include <clustermark/workload.h>

enum cm_stream_op {
    CM_COPY,  /* a = b */
    CM_SCALE, /* a = s b */
    CM_ADD,   /* a = b + c */
    CM_TRIAD, /* a = b + s c */
};

enum { CM_STREAM_SCALAR = 3 };

/* fp64 or fp32, in arrays aligned to 64 bytes. */
struct cm_stream_loop {
    enum cm_stream_op op;
    enum cm_dtype dtype;
    int64_t count;
    void *a;
    const void *b, *c;
};

/* An implementation has a few variants, of which the runner finds the fastest. */
struct cm_stream_impl {
    struct cm_impl impl;
    const char *const *variants; /* ended by NULL */
    void (*launch)(struct cm_stream *, const struct cm_stream_loop *, int variant);
};

extern const struct cm_stream_impl cm_stream_simd, cm_stream_cuda;

#endif

#ifndef CM_STREAM_CPU_H
#define CM_STREAM_CPU_H

#include "kernels/isa.h"
#include "kernels/stream/stream.h"

struct cm_stream_call {
    struct cm_stream_loop loop;
    bool streaming; /* stores go past the caches, and so do not read their lines first */
};

/* Takes a struct cm_stream_call. */
typedef void cm_stream_kernel(const void *call);
CM_ISA_DECLARE(cm_stream_kernel, cm_stream_cpu);

#endif

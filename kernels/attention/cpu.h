#ifndef CM_ATTENTION_CPU_H
#define CM_ATTENTION_CPU_H

#include "kernels/attention/backward.h"
#include "kernels/isa.h"

enum { CM_ATTENTION_THREAD_BYTES = 2 << 20 };

struct cm_attention_call {
    struct cm_attention problem;
    struct cm_attention_operands operands;
    char *workspace; /* CM_ATTENTION_THREAD_BYTES for each thread */
};

struct cm_attention_backward_call {
    struct cm_attention problem;
    struct cm_attention_backward_operands operands;
    char *workspace; /* the same */
    float *delta;    /* shaped like lse */
};

/* Takes one of those. */
typedef void cm_attention_kernel(const void *call);
CM_ISA_DECLARE(cm_attention_kernel, cm_attention_cpu);
CM_ISA_DECLARE(cm_attention_kernel, cm_attention_backward_cpu);

#endif

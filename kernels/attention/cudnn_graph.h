/* Attention's forward pass as a cuDNN graph, and the engines that can run it. */
#ifndef CM_CUDNN_GRAPH_H
#define CM_CUDNN_GRAPH_H

#include "kernels/attention/attention.h"
#include "kernels/attention/cudnn_api.h"

/* The tensors that a launch supplies. The last two are floats on the host. */
enum cm_cudnn_uid {
    CM_CUDNN_Q = 1,
    CM_CUDNN_K,
    CM_CUDNN_V,
    CM_CUDNN_OUT,
    CM_CUDNN_LSE,
    CM_CUDNN_SCALE,
    CM_CUDNN_MASKED, /* the score of a key that is not seen; only a graph that masks has it */
};

enum { CM_CUDNN_WORKSPACE_BYTES = 1 << 20 };

/* One query sees its one key in any case, and cuDNN gets its mask wrong where heads are grouped. */
static inline bool cm_cudnn_masks(const struct cm_attention *p)
{
    return p->causal && p->seq > 1;
}

/* The device to plan for: a handle's, or without a handle one that is only described. */
struct cm_cudnn_target {
    cudnnHandle_t handle;
    cudnnBackendDescriptor_t described;
};

cudnnBackendDescriptor_t cm_cudnn_attention_graph(struct cm_cudnn_scope *,
                                                  const struct cm_attention *, cudnnHandle_t);

struct cm_cudnn_candidate {
    cudnnBackendDescriptor_t plan;
    char description[128];
};

/*
 * Builds plans in the order of cuDNN's heuristics, which may compile kernels, and returns how many.
 * With none, and no error in the scope, `why_none` has cuDNN's reason.
 */
int cm_cudnn_candidates(struct cm_cudnn_scope *, struct cm_cudnn_target,
                        cudnnBackendDescriptor_t graph, struct cm_cudnn_candidate *, int most,
                        struct cm_error *why_none);

#endif

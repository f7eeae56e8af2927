/* A Llama-style transformer: RMSNorm, rotary positions, grouped-query attention and SwiGLU. */
#ifndef CLUSTERMARK_MODEL_H
#define CLUSTERMARK_MODEL_H

#include <clustermark/workload.h>

struct cm_model {
    int64_t layers, hidden, ffn, vocab;
    int64_t heads, kv_heads, head_dim;
    int64_t experts, top_k; /* 0 in a dense model; otherwise `ffn` is one expert's */
    bool tied;              /* the head's weights are the embedding's */
    bool qk_norm;           /* each head of Q and of K is normalised before it is turned */
    double norm_epsilon;

    double rope_theta;
    /* Llama 3.1 slows the long waves down. All are 0 where a model does not. */
    double rope_factor, rope_low_factor, rope_high_factor, rope_original_length;
};

/* The rows of a parameter table for a workload that runs a whole model. */
#define CM_MODEL_PARAMS(cpu_model, gpu_model)                                                      \
    {                                                                                              \
        "layers", CM_NUMBER, "8", NULL, "cuts the model down to so many layers"                    \
    }

/* In `plan`: the case's `model`, cut down to its `layers`. False for model=none. */
bool cm_param_model(struct cm_case *, struct cm_model *);

int64_t cm_model_parameters(const struct cm_model *);
/* The angle, for each position, by which the pair x[i], x[i + head_dim / 2] of a head is turned. */
double cm_model_frequency(const struct cm_model *, int64_t i);

#endif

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

/* The matrices of a layer, with those of one input joined as trainers join them, and the head. */
enum cm_projection {
    CM_NO_PROJECTION,
    CM_QKV_PROJECTION,
    CM_OUT_PROJECTION,
    CM_GATE_UP_PROJECTION,
    CM_DOWN_PROJECTION,
    CM_HEAD_PROJECTION,
};
extern const char *const cm_projection_names[], *const cm_all_layers[];

/* clang-format off */
/* The rows of a parameter table for a workload that runs a whole model. */
#define CM_MODEL_PARAMS(cpu_model, gpu_model) \
    {"model", CM_MODEL, cpu_model, gpu_model, "a preset, or a Hugging Face config.json or its folder"}, \
    {"layers", CM_NUMBER, "all", NULL, "cuts the model down to so many layers", cm_all_layers, \
     .of_model = "layers"}

/*
 * The row for a workload that only borrows sizes. Each parameter with `.of_model = "FIELD"` that the
 * user leaves alone then has that whole number of struct cm_model; a dense model's `experts` and
 * `top_k` skip the case.
 */
#define CM_SHAPES_PARAM(help_text) {"model", CM_MODEL, "none", NULL, help_text}

/*
 * Beside it, makes a case for each of these projections, and adds the fields `outputs`, `inputs`,
 * and `row_parallel`, which is 1 where tensor parallelism divides the inputs.
 */
#define CM_PROJECTION_PARAM(names, not_offered) \
    {"projection", CM_CHOICE, "none," names, NULL, \
     "which of the model's matrices B is; none goes with model=none", \
     cm_projection_names, not_offered}
/* clang-format on */

/* In `plan`: the case's `model`, cut down to its `layers`. False for model=none. */
bool cm_param_model(struct cm_case *, struct cm_model *);

int64_t cm_model_parameters(const struct cm_model *);
/* The angle, for each position, by which the pair x[i], x[i + head_dim / 2] of a head is turned. */
double cm_model_frequency(const struct cm_model *, int64_t i);

#endif

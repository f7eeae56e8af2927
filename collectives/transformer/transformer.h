/*
 * A model's arithmetic, as one of `tp` ranks does it. The model is a chain of blocks: the
 * embedding, attention and MLP for each layer, and the head. Training and inference supply the
 * weights, the memory and the attention, and say which block comes next.
 *
 * A tensor's rows are tokens, [position][sequence]. A narrow tensor has `hidden` columns, and with
 * sequence parallelism a rank keeps only its own rows of it. A wide one has all the rows, and the
 * rank's share of the heads, of the MLP's columns or of the vocabulary.
 */
#ifndef CM_TRANSFORMER_H
#define CM_TRANSFORMER_H

#include "collectives/parallel/ring.h"
#include "kernels/step/ops.h"

#include <clustermark/model.h>

enum cm_block_kind { CM_EMBEDDING_BLOCK, CM_ATTENTION_BLOCK, CM_MLP_BLOCK, CM_HEAD_BLOCK };
enum { CM_BLOCK_KINDS = CM_HEAD_BLOCK + 1, CM_MOST_MATRICES = 4, CM_MOST_NORMS = 3 };
extern const char *const cm_block_names[];

/* Places among a block's matrices, and among its norms. */
enum { CM_TABLE };
enum { CM_QUERY, CM_KEY, CM_VALUE, CM_PROJECTION };
enum { CM_GATE, CM_UP, CM_DOWN };
enum { CM_INPUT_NORM, CM_QUERY_NORM, CM_KEY_NORM };

/* A block's weights, in the model's type; or their gradients, in fp32. */
struct cm_block_tensors {
    void *matrix[CM_MOST_MATRICES], *norm[CM_MOST_NORMS];
};

struct cm_block_gradients {
    struct cm_block_tensors of;
    bool add_to_matrices, add_to_norms; /* otherwise they are written */
};

/* What a block's forward pass computes on its way, and its backward pass reads. */
struct cm_activations {
    const void *input;
    void *normed; /* all the rows */
    void *raw_q, *raw_k, *q, *k, *v, *attended;
    void *gate, *up, *gated;
    void *logits;
    float *lse; /* attention's, or the logits' */
};

struct cm_attention_gradients {
    void *dout, *dq, *dk, *dv;
};

struct cm_transformer {
    /* The caller sets these before planning. */
    struct cm_model model;
    enum cm_dtype dtype;
    int tp, tp_rank;
    bool trains;             /* and has sequence parallelism, so `tp` divides `rows` */
    int64_t rows, sequences; /* of a pass; later ones may have fewer */

    /* And these before a pass. */
    void *context;
    const float *angles; /* of the pass's positions: see cm_fill_angles */
    /* From `q`, `k` and `v`, gives `attended` and `lse`. */
    void (*attend)(void *context, const struct cm_activations *);
    void (*attend_backward)(void *context, const struct cm_activations *,
                            const struct cm_attention_gradients *);
    /* Optional: a block's arithmetic is about to leave the line free for a while. */
    void (*line_is_free)(void *context);

    struct cm_ops ops;
    struct cm_line *line;
    struct cm_comm *comm;
    bool pipelined;
    struct cm_ring ring;
    struct cm_event *summed;

    struct cm_buffer *scratch;
    struct {
        void *terms, *sum;   /* narrow: all the rows of a sum over the ranks, and this rank's */
        void *flow, *branch; /* the residual stream's gradient, all the rows; and a block's term */
        void *wide[3], *kv[3];
        float *losses;
    } room;
};

/* A model's weights are far larger than any cache, and a step changes them, so none is rotated. */
#define CM_HOT_CACHE_PARAM                                                                         \
    {                                                                                              \
        "cache", CM_CHOICE, "hot", .help = "a model's buffers are never rotated",                  \
                                   .choices = cm_hot_cache_names, .excluded = 1, .namesake = true  \
    }
extern const char *const cm_hot_cache_names[];

/* ---- Sizes and weights ---- */

/* One of a block's weights, or this rank's share of it. */
struct cm_weight {
    const char *name;
    int64_t count;
    struct cm_pattern pattern; /* its first values, whatever the layout */
};

/*
 * Every matrix has `hidden` columns, so the projection and `down` are the transposes of PyTorch's,
 * and a rank's share is a run of rows. Norms are whole on every rank.
 */
struct cm_block_weights {
    int matrices, norms;
    struct cm_weight matrix[CM_MOST_MATRICES], norm[CM_MOST_NORMS];
};
/* `layer` is 0 for the embedding and the head. A tied head gives the embedding's table. */
struct cm_block_weights cm_block_weights(const struct cm_transformer *, enum cm_block_kind,
                                         int64_t layer);

static inline int64_t cm_own_rows(const struct cm_transformer *t)
{
    return t->trains ? t->rows / t->tp : t->rows;
}

/* This rank's columns of the wide tensor that goes with a matrix. */
int64_t cm_wide_columns(const struct cm_transformer *, enum cm_block_kind, int matrix);

/* Of one token's forward pass through the whole model, when it sees so many keys. */
double cm_token_flops(const struct cm_model *, double keys);

/* The text is random tokens, which follow from the case's seed by way of this key. */
uint64_t cm_text_key(const struct cm_case *);
int64_t cm_token_at(uint64_t key, int64_t vocab, int64_t batch, int64_t sequence, int64_t position);

/* Writes `head_dim` floats: a position's row of a table of angles. */
void cm_fill_angles(const struct cm_model *, int64_t position, float *row);

/* ---- Memory ---- */

/* These two give false if the case cannot run, which it then has been told. */
bool cm_transformer_takes(struct cm_case *, const struct cm_model *, int64_t tp);
/* For a model that it takes. Declares the scratch. */
bool cm_transformer_plan(struct cm_case *, struct cm_transformer *);
/* The communicator is the `tp` ranks'. `pipelined`, in training, sends their rows round a ring. */
void cm_transformer_setup(struct cm_transformer *, struct cm_line *, struct cm_comm *,
                          bool pipelined);

/* How many elements of the model's type a block's activations take. */
int64_t cm_activations_count(const struct cm_transformer *, enum cm_block_kind);
/* Lays them out in so much memory. The input is elsewhere. */
struct cm_activations cm_activations_at(const struct cm_transformer *, enum cm_block_kind,
                                        void *memory, const void *input);

/* ---- Forward. Inputs and outputs are this rank's rows of the residual stream. ---- */

/* Tokens count from the start of this rank's share of the vocabulary, and are -1 outside it. */
void cm_embed(struct cm_transformer *, const struct cm_block_tensors *, const int32_t *tokens,
              void *output);
/* Attention or the MLP. `output` may be the input; with NULL it only recomputes the activations. */
void cm_block_forward(struct cm_transformer *, enum cm_block_kind, const struct cm_block_tensors *,
                      const struct cm_activations *, void *output);
/* Gives this rank's share of the logits. */
void cm_head_forward(struct cm_transformer *, const struct cm_block_tensors *,
                     const struct cm_activations *);
/* From the logits, each row's cross entropy. */
void cm_head_loss(struct cm_transformer *, const struct cm_activations *, const int32_t *targets,
                  float *losses);

/* ---- Backward. Each block takes its output's gradient from cm_flow, and leaves its input's. ----
 */

void *cm_flow(const struct cm_transformer *);
/* Spoils the logits. */
void cm_head_backward(struct cm_transformer *, const struct cm_block_tensors *,
                      const struct cm_activations *, const struct cm_block_gradients *,
                      const int32_t *targets, const float *dlosses);
void cm_block_backward(struct cm_transformer *, enum cm_block_kind, const struct cm_block_tensors *,
                       const struct cm_activations *, const struct cm_block_gradients *);
void cm_embed_backward(struct cm_transformer *, const int32_t *tokens,
                       const struct cm_block_gradients *);

#endif

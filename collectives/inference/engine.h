/*
 * Serving a batch of requests on one of a replica's `tp` ranks: the prefill, and greedy decoding.
 * Step 0 chooses each request's first token from the prefill, and each later step decodes one more.
 */
#ifndef CM_ENGINE_H
#define CM_ENGINE_H

#include "collectives/transformer/transformer.h"
#include "kernels/generation/generation.h"

/* All that differs between steps. On the device, the angles and decoding's schedule follow it. */
struct cm_step_head {
    int32_t step, position;
    int32_t padding[14]; /* the angles are 64-byte aligned */
};

/* Some requests' text from position 0 on, as the embedding takes it: [position][request]. */
struct cm_prefill {
    const int32_t *text;
    int64_t positions, first, requests;
    /* Optional: is given each layer's K and V, which then stay out of the cache. */
    void (*divert)(void *context, int64_t layer, const struct cm_activations *);
    void *context;
    bool shifted; /* Q and K are turned as if one position later, which changes only roundings */
};

struct cm_engine {
    struct cm_transformer transformer;
    int64_t batch, prompt, steps;
    int64_t pass_requests; /* the most in one pass of the prefill */
    int replica, replicas;
    bool replays; /* a step of decoding is a graph */

    const struct cm_attention_impl *attention;
    const struct cm_generation_impl *kernels;
    struct cm_decode_layout decode;
    int64_t step_words;

    /* The last step's logits, and each step's choice: [step][request]. */
    struct cm_buffer *logits, *best, *tokens;
    struct cm_buffer *weights, *prompts, *angles, *table, *all_steps;
    struct cm_buffer *cache; /* [layer][K, V] */
    struct cm_buffer *this_step, *feed, *candidates;
    struct cm_buffer *residual, *latest; /* the latter has each request's last position */
    struct cm_buffer *activations, *attention_workspace, *decode_workspace;

    struct cm_line line;
    void *attention_plan;
    struct cm_block_tensors embedding, *blocks, head; /* a layer has two blocks */
    void *graphs[CM_TRANSFERS_ONLY + 1];
    int32_t *lengths; /* on the host: what the requests have in the step that is enqueued */

    /* Of the pass that is being enqueued; `prefill` is NULL in decoding. */
    const struct cm_prefill *prefill;
    int64_t layer;
    char place[48];
};

static inline struct cm_case *cm_engine_case(const struct cm_engine *e)
{
    return e->transformer.ops.c;
}

/* The positions that go through the model. The last token that is chosen does not. */
static inline int64_t cm_engine_positions(const struct cm_engine *e)
{
    return e->prompt + e->steps - 1;
}

/* This rank's share of the vocabulary. */
static inline int64_t cm_engine_width(const struct cm_engine *e)
{
    return cm_wide_columns(&e->transformer, CM_HEAD_BLOCK, CM_TABLE);
}

static inline int32_t cm_engine_own_token(const struct cm_engine *e, int64_t token)
{
    return cm_own_token(token, e->transformer.tp_rank * cm_engine_width(e), cm_engine_width(e));
}

/* Requests take their pages in turn, as they do when all grow together. */
static inline int64_t cm_engine_page(const struct cm_engine *e, int64_t request, int64_t page)
{
    return page * e->batch + request;
}

/* Where in `cache` a layer's K, or its V, starts. */
static inline int64_t cm_engine_cached(const struct cm_engine *e, int64_t layer, bool values)
{
    return (2 * layer + values) * (e->cache->count / e->transformer.model.layers / 2);
}

/* ---- plan.c ---- */

/* False if the case cannot run, which it then has been told. */
bool cm_engine_plan(struct cm_case *, struct cm_engine *);
/* Collective. */
void cm_engine_setup(struct cm_case *, struct cm_engine *);
/* Of a prompt, in the whole vocabulary. */
int64_t cm_engine_prompt_token(const struct cm_engine *, int64_t request, int64_t position);

/* ---- engine.c. All but the first only enqueue, and the operations' audit applies. ---- */

/* Collective, and blocks. Makes the graphs of a step. */
void cm_engine_capture(struct cm_engine *);

/* The pass of the prompts that starts with this request. */
struct cm_prefill cm_engine_pass(const struct cm_engine *, int64_t first);
/* Leaves the requests' last positions in `latest`. */
void cm_engine_prefill(struct cm_engine *, const struct cm_prefill *);
/* From `latest`, the logits of some requests. */
void cm_engine_head(struct cm_engine *, int64_t first, int64_t requests, void *logits);
/* Never as a graph. It takes `feed`, or in step 0 `latest`, and leaves the next `feed`. */
void cm_engine_step(struct cm_engine *, int64_t step);
/* The whole batch, from its prompts to its last tokens. */
void cm_engine_serve(struct cm_engine *);

#endif

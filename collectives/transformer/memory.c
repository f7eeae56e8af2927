/* Whether the model can run, and the memory that a pass works in. */
#include "collectives/transformer/shapes.h"

#include "kernels/counts.h"

#include <inttypes.h>

/* In elements. Tensors start on such a boundary; K, and a narrow one's rows, on a half of it. */
enum { ALIGNMENT = 128, HIDDEN_UNIT = 64 };
/* The ring's sums overlap only with two chunks or more, and more would shrink the products. */
enum { RING_CHUNKS = 2 };

/* Cuts tensors from one piece of memory; without memory, it only counts. */
struct carver {
    const struct cm_transformer *t;
    char *memory;
    int64_t count;
};

static void *carve(struct carver *carver, int64_t count)
{
    int64_t first = carver->count;
    carver->count += cm_padded(count, ALIGNMENT);
    return carver->memory ? carver->memory + first * cm_dtype_size(carver->t->dtype) : NULL;
}

static float *carve_floats(struct carver *carver, int64_t count)
{
    return carve(carver, count * 4 / cm_dtype_size(carver->t->dtype));
}

/* With no gap between them. */
static void carve_pair(struct carver *carver, void **first, int64_t first_count, void **second,
                       int64_t second_count)
{
    char *both = *first = carve(carver, first_count + second_count);
    *second = both ? both + first_count * cm_dtype_size(carver->t->dtype) : NULL;
}

static int64_t wide_count(const struct cm_transformer *t, enum cm_block_kind kind, int matrix)
{
    return t->rows * cm_wide_columns(t, kind, matrix);
}

static int64_t lay_out_room(struct cm_transformer *t, void *memory)
{
    struct carver carver = {t, memory};
    int64_t all = t->rows * t->model.hidden, own = cm_own_rows(t) * t->model.hidden;
    int64_t queries = wide_count(t, CM_ATTENTION_BLOCK, CM_QUERY);
    int64_t mlp = wide_count(t, CM_MLP_BLOCK, CM_GATE);
    t->room.terms = carve(&carver, all);
    t->room.sum = carve(&carver, t->tp > 1 ? own : 0);
    for (int i = 0; t->trains && i < 3; i++) {
        t->room.wide[i] = carve(&carver, queries > mlp ? queries : mlp);
        t->room.kv[i] = carve(&carver, wide_count(t, CM_ATTENTION_BLOCK, CM_KEY));
    }
    if (t->trains) {
        t->room.flow = carve(&carver, all);
        t->room.branch = carve(&carver, own);
        t->room.losses = carve_floats(&carver, 2 * t->rows * t->tp);
    }
    return carver.count;
}

static void lay_out_attention(struct carver *carver, struct cm_activations *a)
{
    const struct cm_transformer *t = carver->t;
    int64_t queries = wide_count(t, CM_ATTENTION_BLOCK, CM_QUERY);
    int64_t keys = wide_count(t, CM_ATTENTION_BLOCK, CM_KEY);
    /* In training, only the norms' backward pass reads them again. */
    if (t->trains && !t->model.qk_norm) {
        a->raw_q = t->room.wide[0];
        a->raw_k = t->room.kv[0];
    } else {
        carve_pair(carver, &a->raw_q, queries, &a->raw_k, keys);
    }
    carve_pair(carver, &a->q, queries, &a->k, keys);
    a->v = carve(carver, keys);
    a->attended = carve(carver, queries);
    a->lse = carve_floats(carver, queries / t->model.head_dim);
}

static struct cm_activations lay_out_activations(struct carver *carver, enum cm_block_kind kind)
{
    const struct cm_transformer *t = carver->t;
    struct cm_activations a = {.normed = carve(carver, t->rows * t->model.hidden)};
    if (kind == CM_ATTENTION_BLOCK) {
        lay_out_attention(carver, &a);
    } else if (kind == CM_MLP_BLOCK) {
        a.gate = carve(carver, wide_count(t, kind, CM_GATE));
        a.up = carve(carver, wide_count(t, kind, CM_UP));
        a.gated = carve(carver, wide_count(t, kind, CM_DOWN));
    } else {
        a.logits = carve(carver, wide_count(t, kind, CM_TABLE));
        a.lse = carve_floats(carver, t->rows);
    }
    return a;
}

int64_t cm_activations_count(const struct cm_transformer *t, enum cm_block_kind kind)
{
    struct carver counter = {t};
    lay_out_activations(&counter, kind);
    return counter.count;
}

struct cm_activations cm_activations_at(const struct cm_transformer *t, enum cm_block_kind kind,
                                        void *memory, const void *input)
{
    struct cm_activations a = lay_out_activations(&(struct carver){t, memory}, kind);
    a.input = input;
    return a;
}

static bool divides(struct cm_case *c, const struct cm_model *m, int64_t tp)
{
    const struct {
        const char *name;
        int64_t value;
    } shared[] = {
        {"heads", m->heads}, {"kv_heads", m->kv_heads}, {"ffn", m->ffn}, {"vocab", m->vocab}};
    for (size_t i = 0; i < sizeof shared / sizeof *shared; i++) {
        if (shared[i].value % tp) {
            cm_refuse(c, "tp (%" PRId64 ") must divide the model's %s (%" PRId64 ")", tp,
                      shared[i].name, shared[i].value);
            return false;
        }
    }
    return true;
}

static bool has_kernels(struct cm_case *c, const struct cm_model *m)
{
    if (m->experts)
        cm_skip(c, "the model has %" PRId64 " experts, and %s runs only dense models; see moe",
                m->experts, c->workload->name);
    else if (m->head_dim != 64 && m->head_dim != 128)
        cm_skip(c, "the model's head_dim is %" PRId64 "; the kernels have 64 and 128", m->head_dim);
    else if (m->hidden % HIDDEN_UNIT)
        cm_skip(c, "the model's hidden size is %" PRId64 ", which is not a multiple of %d",
                m->hidden, HIDDEN_UNIT);
    else
        return true;
    return false;
}

bool cm_transformer_takes(struct cm_case *c, const struct cm_model *model, int64_t tp)
{
    return divides(c, model, tp) && has_kernels(c, model);
}

/* These also bound every tensor's size. */
static bool allow_layers(struct cm_transformer *t)
{
    enum cm_layer_op norm = t->trains ? CM_RMSNORM_BACKWARD : CM_RMSNORM;
    struct cm_layer logits = cm_wide_layer(t, CM_CROSS_ENTROPY, CM_HEAD_BLOCK);
    logits.rows = t->trains ? t->rows : t->sequences;
    const struct cm_layer layers[] = {
        cm_table_layer(t, t->trains ? CM_EMBEDDING_BACKWARD : CM_EMBEDDING),
        cm_narrow_layer(t, norm),
        cm_heads_layer(t, t->model.qk_norm ? norm : CM_ROPE, CM_QUERY),
        cm_heads_layer(t, t->model.qk_norm ? norm : CM_ROPE, CM_KEY),
        cm_wide_layer(t, CM_SWIGLU, CM_MLP_BLOCK),
        logits,
    };
    for (size_t i = 0; i < sizeof layers / sizeof *layers; i++)
        if (!cm_ops_allow(&t->ops, &layers[i]))
            return false;
    return true;
}

bool cm_transformer_plan(struct cm_case *c, struct cm_transformer *t)
{
    cm_ops_plan(c, &t->ops, t->dtype);
    if (!allow_layers(t))
        return false;
    t->scratch = cm_scratch(c, "a block's scratch", t->dtype, lay_out_room(t, NULL));
    return true;
}

void cm_transformer_setup(struct cm_transformer *t, struct cm_line *line, struct cm_comm *comm,
                          bool pipelined)
{
    struct cm_case *c = t->ops.c;
    t->line = line;
    t->comm = comm;
    t->pipelined = pipelined && comm;
    t->summed = cm_new_event(c);
    if (t->pipelined)
        cm_ring_setup(&t->ring, line, comm, (int)cm_smaller(RING_CHUNKS, cm_own_rows(t)));
    lay_out_room(t, cm_at(c, t->scratch, 0));
}

/* What a model starts from, its weights and its text, and the work that they imply. */
#include "collectives/transformer/transformer.h"

#include <math.h>

const char *const cm_hot_cache_names[] = {"cold", "hot", NULL};
const char *const cm_block_names[] = {"embedding", "attention", "mlp", "head"};

/* Weights start with bf16's precision in every type, so that all back ends run the same model. */
enum { WEIGHT_BITS = 8, NORM_BITS = 7 };
enum { TEXT_PATTERN, FIRST_PATTERN, BLOCK_PATTERNS = CM_MOST_MATRICES + CM_MOST_NORMS };

static const char *const matrix_names[CM_BLOCK_KINDS][CM_MOST_MATRICES] = {
    {"table"}, {"query", "key", "value", "projection"}, {"gate", "up", "down"}, {"table"}};
static const char *const norm_names[] = {"norm", "query_norm", "key_norm"};

static int64_t whole_columns(const struct cm_model *m, enum cm_block_kind kind, int matrix)
{
    if (kind != CM_ATTENTION_BLOCK)
        return kind == CM_MLP_BLOCK ? m->ffn : m->vocab;
    return (matrix == CM_KEY || matrix == CM_VALUE ? m->kv_heads : m->heads) * m->head_dim;
}

int64_t cm_wide_columns(const struct cm_transformer *t, enum cm_block_kind kind, int matrix)
{
    return whole_columns(&t->model, kind, matrix) / t->tp;
}

static struct cm_pattern pattern_of(const struct cm_transformer *t, enum cm_pattern_kind values,
                                    enum cm_block_kind kind, int64_t layer, int place)
{
    int64_t number = FIRST_PATTERN + (layer * CM_BLOCK_KINDS + kind) * BLOCK_PATTERNS + place;
    return cm_pattern(t->ops.c, values, t->dtype, (int)number);
}

/* Uniform, and so scaled that a product's outputs are about as large as its inputs. */
static struct cm_weight matrix_of(const struct cm_transformer *t, enum cm_block_kind kind,
                                  int64_t layer, int matrix)
{
    const struct cm_model *m = &t->model;
    bool narrows = matrix == (kind == CM_ATTENTION_BLOCK ? CM_PROJECTION : CM_DOWN);
    double terms = (double)(narrows ? whole_columns(m, kind, matrix) : m->hidden);
    struct cm_weight weight = {
        matrix_names[kind][matrix], cm_wide_columns(t, kind, matrix) * m->hidden,
        pattern_of(t, CM_UNIFORM, kind == CM_HEAD_BLOCK && m->tied ? CM_EMBEDDING_BLOCK : kind,
                   layer, matrix)};
    weight.pattern.bits = WEIGHT_BITS;
    weight.pattern.scale = exp2(round(log2(sqrt(3 / terms))));
    weight.pattern.offset = t->tp_rank * weight.count;
    return weight;
}

/* Between 0 and 2, where a trainer would start with ones, which would hide a wrong index. */
static struct cm_weight norm_of(const struct cm_transformer *t, enum cm_block_kind kind,
                                int64_t layer, int norm)
{
    struct cm_weight weight = {norm_names[norm],
                               norm == CM_INPUT_NORM ? t->model.hidden : t->model.head_dim,
                               pattern_of(t, CM_NATURAL, kind, layer, CM_MOST_MATRICES + norm)};
    weight.pattern.bits = NORM_BITS;
    weight.pattern.scale = exp2(1 - NORM_BITS);
    return weight;
}

struct cm_block_weights cm_block_weights(const struct cm_transformer *t, enum cm_block_kind kind,
                                         int64_t layer)
{
    struct cm_block_weights block = {.norms = kind != CM_EMBEDDING_BLOCK};
    if (kind == CM_ATTENTION_BLOCK && t->model.qk_norm)
        block.norms = CM_MOST_NORMS;
    for (; block.matrices < CM_MOST_MATRICES && matrix_names[kind][block.matrices];
         block.matrices++)
        block.matrix[block.matrices] = matrix_of(t, kind, layer, block.matrices);
    for (int norm = 0; norm < block.norms; norm++)
        block.norm[norm] = norm_of(t, kind, layer, norm);
    return block;
}

double cm_token_flops(const struct cm_model *m, double keys)
{
    double queries = (double)m->heads * m->head_dim, kv = (double)m->kv_heads * m->head_dim;
    double layer = 2 * (2 * queries + 2 * kv + 3.0 * m->ffn) * m->hidden + 4 * queries * keys;
    return layer * m->layers + 2.0 * m->vocab * m->hidden;
}

uint64_t cm_text_key(const struct cm_case *c)
{
    return cm_pattern(c, CM_NATURAL, CM_INT32, TEXT_PATTERN).key;
}

int64_t cm_token_at(uint64_t key, int64_t vocab, int64_t batch, int64_t sequence, int64_t position)
{
    return (int64_t)(cm_hash(cm_hash(cm_hash(key, batch), sequence), position) % vocab);
}

void cm_fill_angles(const struct cm_model *model, int64_t position, float *row)
{
    int64_t half = model->head_dim / 2;
    for (int64_t i = 0; i < half; i++) {
        double angle = (double)position * cm_model_frequency(model, i);
        row[i] = (float)cos(angle);
        row[half + i] = (float)sin(angle);
    }
}

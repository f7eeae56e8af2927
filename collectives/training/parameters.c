#include "collectives/training/parameters.h"

#include "kernels/counts.h"

#include <inttypes.h>

static struct cm_block *add_block(struct cm_parameters *p, const struct cm_transformer *t,
                                  enum cm_block_kind kind, int64_t layer)
{
    struct cm_block *block = &p->blocks[p->block_count++];
    *block = (struct cm_block){kind, layer, cm_block_weights(t, kind, layer), block};
    if (kind == CM_HEAD_BLOCK && t->model.tied && p->embedding) {
        block->owner = p->embedding;
        return block;
    }

    int64_t starts[CM_MOST_MATRICES] = {0};
    for (int i = 0; i < block->weights.matrices; i++) {
        starts[i] = block->count;
        block->count += block->weights.matrix[i].count;
    }
    block->first = p->count;
    block->share = cm_pieces(block->count / CM_WEIGHT_UNIT, p->shards) * CM_WEIGHT_UNIT;
    p->count += block->share;

    int64_t from = p->shard * block->share;
    for (int i = 0; i < block->weights.matrices; i++) {
        struct cm_weight part = block->weights.matrix[i];
        int64_t skipped = from > starts[i] ? from - starts[i] : 0;
        part.count = cm_smaller(part.count, from + block->share - starts[i]) - skipped;
        part.pattern.offset += skipped;
        if (part.count > 0)
            p->segments[p->segment_count++] =
                (struct cm_segment){block, part, block->first + starts[i] + skipped - from};
    }
    return block;
}

static void add_norms(struct cm_parameters *p)
{
    p->first_norm = p->count;
    for (struct cm_block *block = p->blocks; block < p->blocks + p->block_count; block++) {
        block->first_norm = p->count;
        for (int i = 0; i < block->weights.norms; i++) {
            p->segments[p->segment_count++] =
                (struct cm_segment){block, block->weights.norm[i], p->count};
            p->count += block->weights.norm[i].count;
        }
    }
}

static bool list_blocks(struct cm_case *c, struct cm_parameters *p, const struct cm_transformer *t,
                        const struct cm_parallel_layout *layout, int chunks)
{
    int64_t most = 2 * p->chunk_layers * chunks + 2;
    p->blocks = cm_host_alloc(c, most, sizeof *p->blocks);
    p->segments = cm_host_alloc(c, most * (CM_MOST_MATRICES + CM_MOST_NORMS), sizeof *p->segments);
    if (!p->blocks || !p->segments)
        return false;
    if (cm_is_first_stage(layout))
        p->embedding = add_block(p, t, CM_EMBEDDING_BLOCK, 0);
    p->layers = p->blocks + p->block_count;
    for (int64_t chunk = 0; chunk < chunks; chunk++) {
        int64_t first = (chunk * layout->pp.size + layout->pp.place) * p->chunk_layers;
        for (int64_t layer = first; layer < first + p->chunk_layers; layer++) {
            add_block(p, t, CM_ATTENTION_BLOCK, layer);
            add_block(p, t, CM_MLP_BLOCK, layer);
        }
    }
    if (cm_is_last_stage(layout))
        p->head = add_block(p, t, CM_HEAD_BLOCK, 0);
    add_norms(p);
    return true;
}

static struct cm_buffer *declare_state(struct cm_case *c, const char *name, enum cm_dtype dtype,
                                       int64_t count)
{
    struct cm_buffer *buffer = cm_output(c, name, dtype, count);
    buffer->persists = true;
    return buffer;
}

bool cm_parameters_plan(struct cm_case *c, struct cm_parameters *p, struct cm_transformer *t,
                        const struct cm_parallel_layout *layout, int chunks)
{
    int64_t pieces = (int64_t)layout->pp.size * chunks;
    if (t->model.layers % pieces) {
        if (chunks == 1)
            cm_refuse(c, "pp (%d) must divide the model's layers (%" PRId64 ")", layout->pp.size,
                      t->model.layers);
        else
            cm_refuse(c, "pp (%d) x chunks (%d) must divide the model's layers (%" PRId64 ")",
                      layout->pp.size, chunks, t->model.layers);
        return false;
    }
    bool sharded = cm_param(c, "shard");
    p->shards = sharded ? layout->replicas.size : 1;
    p->shard = sharded ? layout->replicas.place : 0;
    p->chunk_layers = t->model.layers / pieces;
    /* Llama's own settings. */
    p->adamw = (struct cm_adamw){cm_param_real(c, "rate"), 0.9, 0.95, 1e-8, 0.1};
    if (!list_blocks(c, p, t, layout, chunks))
        return false;

    p->master = declare_state(c, "master", CM_FP32, p->count);
    p->mean = declare_state(c, "mean", CM_FP32, p->count);
    p->variance = declare_state(c, "variance", CM_FP32, p->count);
    p->weights = t->dtype == CM_FP32 ? p->master : declare_state(c, "weights", t->dtype, p->count);
    p->gradient = cm_output(c, "gradient", CM_FP32, p->count);
    return cm_ops_allow(&t->ops, &(struct cm_layer){CM_ADAMW, t->dtype,
                                                    cm_pieces(p->count, CM_LONG_ROW), CM_LONG_ROW});
}

static void clear(struct cm_case *c, const struct cm_buffer *buffer)
{
    c->stream->device->ops->set(c->stream, cm_at(c, buffer, 0), 0,
                                buffer->count * cm_dtype_size(buffer->dtype));
}

static void fill(struct cm_case *c, const struct cm_parameters *p, const struct cm_buffer *buffer)
{
    clear(c, buffer);
    for (const struct cm_segment *s = p->segments; s < p->segments + p->segment_count; s++)
        c->stream->device->ops->fill(c->stream, cm_at(c, buffer, s->first), buffer->dtype,
                                     s->weight.count, &s->weight.pattern);
}

void cm_parameters_reset(struct cm_case *c, struct cm_parameters *p)
{
    fill(c, p, p->master);
    if (p->weights != p->master)
        fill(c, p, p->weights);
    clear(c, p->mean);
    clear(c, p->variance);
    p->adamw.step = 0;
}

static void update_rows(const struct cm_parameters *p, struct cm_transformer *t, int64_t first,
                        int64_t rows, int64_t width)
{
    const struct cm_case *c = t->ops.c;
    struct cm_layer layer = {CM_ADAMW, t->dtype,          rows,
                             width,    .adamw = p->adamw, .wide_gradient = true};
    /* Without the transfers the gradients mean nothing, and must not wreck the weights. */
    if (c->part != CM_WHOLE)
        layer.adamw.rate = 0;
    if (rows > 0)
        cm_op_layer(&t->ops, &layer,
                    (struct cm_layer_operands){.gradient = cm_at(c, p->gradient, first),
                                               .y = cm_at(c, p->weights, first),
                                               .master = cm_at(c, p->master, first),
                                               .mean = cm_at(c, p->mean, first),
                                               .variance = cm_at(c, p->variance, first)});
}

void cm_parameters_update(struct cm_parameters *p, struct cm_transformer *t)
{
    int64_t rest = p->count % CM_LONG_ROW;
    p->adamw.step++;
    update_rows(p, t, 0, p->count / CM_LONG_ROW, CM_LONG_ROW);
    update_rows(p, t, p->count - rest, rest / CM_WEIGHT_UNIT, CM_WEIGHT_UNIT);
}

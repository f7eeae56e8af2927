/* What follows from a model's shape. */
#include "config.h"

#include "src/plan/models.h"

#include <math.h>
#include <string.h>

const char *const cm_all_layers[] = {"all", NULL};
const char *const cm_projection_names[] = {"none", "qkv", "out", "gate_up", "down", "head", NULL};

bool cm_param_model(struct cm_case *c, struct cm_model *model)
{
    int64_t number = cm_param(c, "model");
    *model = number ? *cm_named_model(number) : (struct cm_model){0};
    if (number && cm_param_index(c->workload, "layers") >= 0)
        model->layers = cm_param(c, "layers");
    return number;
}

struct weights {
    int64_t outputs, inputs;
};

static struct weights weights_of(const struct cm_model *m, enum cm_projection projection)
{
    const struct weights all[] = {
        [CM_QKV_PROJECTION] = {(m->heads + 2 * m->kv_heads) * m->head_dim, m->hidden},
        [CM_OUT_PROJECTION] = {m->hidden, m->heads * m->head_dim},
        [CM_GATE_UP_PROJECTION] = {2 * m->ffn, m->hidden},
        [CM_DOWN_PROJECTION] = {m->hidden, m->ffn},
        [CM_HEAD_PROJECTION] = {m->vocab, m->hidden},
    };
    return all[projection];
}

static double count_of(const struct cm_model *m, enum cm_projection projection)
{
    struct weights weights = weights_of(m, projection);
    return (double)weights.outputs * (double)weights.inputs;
}

int64_t cm_model_parameters(const struct cm_model *m)
{
    double hidden = m->hidden, router = m->experts * hidden;
    double attention = count_of(m, CM_QKV_PROJECTION) + count_of(m, CM_OUT_PROJECTION);
    double mlp = count_of(m, CM_GATE_UP_PROJECTION) + count_of(m, CM_DOWN_PROJECTION);
    double norms = 2 * hidden + (m->qk_norm ? 2.0 * m->head_dim : 0);
    double layer = attention + fmax(m->experts, 1) * mlp + router + norms;
    double ends = (m->tied ? 1 : 2) * count_of(m, CM_HEAD_PROJECTION) + hidden;
    return (int64_t)fmin(m->layers * layer + ends, CM_TOO_MANY_PARAMETERS);
}

double cm_model_frequency(const struct cm_model *m, int64_t i)
{
    double frequency = pow(m->rope_theta, -2.0 * i / m->head_dim);
    if (m->rope_factor == 0)
        return frequency;
    /* Waves that the original length holds few of are slowed, and those between are blended. */
    double waves = m->rope_original_length * frequency / (2 * M_PI);
    double kept = (waves - m->rope_low_factor) / (m->rope_high_factor - m->rope_low_factor);
    kept = fmin(fmax(kept, 0), 1);
    return frequency * (kept + (1 - kept) / m->rope_factor);
}

int64_t cm_model_field(const struct cm_model *m, enum cm_projection projection, const char *name)
{
    struct weights weights = weights_of(m, projection);
    const struct {
        const char *name;
        int64_t value;
    } fields[] = {
        {"layers", m->layers},
        {"hidden", m->hidden},
        {"ffn", m->ffn},
        {"vocab", m->vocab},
        {"heads", m->heads},
        {"kv_heads", m->kv_heads},
        {"head_dim", m->head_dim},
        {"experts", m->experts},
        {"top_k", m->top_k},
        {"outputs", weights.outputs},
        {"inputs", weights.inputs},
        {"row_parallel", projection == CM_OUT_PROJECTION || projection == CM_DOWN_PROJECTION},
    };
    for (int i = 0; i < CM_LENGTH(fields); i++)
        if (strcmp(fields[i].name, name) == 0)
            return fields[i].value;
    cm_abort("a model has no field '%s'", name);
}

json_t *cm_model_shape(const struct cm_model *m)
{
    static const char *const sizes[] = {"layers",   "hidden",   "ffn",     "vocab", "heads",
                                        "kv_heads", "head_dim", "experts", "top_k"};
    json_t *shape = json_object();
    for (int i = 0; i < CM_LENGTH(sizes); i++)
        json_object_set_new(shape, sizes[i],
                            json_integer(cm_model_field(m, CM_NO_PROJECTION, sizes[i])));
    json_object_set_new(shape, "tied", json_boolean(m->tied));
    json_object_set_new(shape, "qk_norm", json_boolean(m->qk_norm));
    const struct {
        const char *name;
        double value;
    } reals[] = {
        {"norm_epsilon", m->norm_epsilon},
        {"rope_theta", m->rope_theta},
        {"rope_factor", m->rope_factor},
        {"rope_low_factor", m->rope_low_factor},
        {"rope_high_factor", m->rope_high_factor},
        {"rope_original_length", m->rope_original_length},
    };
    for (int i = 0; i < CM_LENGTH(reals); i++)
        if (reals[i].value != 0)
            json_object_set_new(shape, reals[i].name, json_real(reals[i].value));
    return shape;
}

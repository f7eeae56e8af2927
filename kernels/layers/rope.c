/* The rope workload, and fusion, whose chain ends in it. */
#include "kernels/layers/case.h"

#include <inttypes.h>

#define LLAMA_THETA 500000

static void derive_angles(struct reference *r, int64_t position, double *angles)
{
    int64_t half = r->layer->width / 2;
    for (int64_t i = 0; i < half; i++) {
        double angle = position * pow(LLAMA_THETA, -(double)i / half);
        angles[i] = cos(angle);
        angles[half + i] = sin(angle);
    }
}

/* `direction` is 1, or -1 to turn back. */
static void turn(struct reference *r, int64_t row, struct exact *head, int direction)
{
    const struct cm_layer *layer = r->layer;
    const double *angles = r->input(r, ANGLES, layer->first_position + row / layer->position_rows);
    for (int64_t i = 0, j = layer->width / 2; j < layer->width; i++, j++) {
        double a = head[i].value, b = head[j].value, cosine = angles[i];
        double sine = direction * angles[j];
        head[i] = (struct exact){a * cosine - b * sine, fabs(a * cosine) + fabs(b * sine)};
        head[j] = (struct exact){b * cosine + a * sine, fabs(b * cosine) + fabs(a * sine)};
    }
}

static void turn_input(struct reference *r, int64_t row, enum tensor from, enum tensor to,
                       int direction)
{
    const double *x = r->input(r, from, row);
    struct exact *y = r->result(r, to, row);
    for (int64_t i = 0; i < r->layer->width; i++)
        y[i].value = x[i];
    turn(r, row, y, direction);
}

static void forward(struct reference *r, int64_t row)
{
    turn_input(r, row, X, Y, 1);
}

static void backward(struct reference *r, int64_t row)
{
    turn_input(r, row, DY, DX, -1);
}

static void normalise_and_turn(struct reference *r, int64_t row)
{
    const double *weight = r->input(r, WEIGHT, 0);
    const double *x = r->input(r, X, row);
    struct exact *y = r->result(r, Y, row);
    double scale = cm_inverse_rms(r->layer, x);
    for (int64_t i = 0; i < r->layer->width; i++)
        y[i].value = weight[i] * x[i] * scale;
    turn(r, row, y, 1);
}

const struct form cm_rope_forms[] = {
    {CM_ROPE, {X, ANGLES}, {Y}, forward, .flops = 3, .derive[ANGLES] = derive_angles},
    {CM_ROPE_BACKWARD, {DY, ANGLES}, {DX}, backward, .flops = 3, .derive[ANGLES] = derive_angles},
};

const struct form cm_fusion_form = {CM_RMSNORM_ROPE,
                                    {X, WEIGHT, ANGLES},
                                    {Y},
                                    normalise_and_turn,
                                    .flops = 7,
                                    .sums_along = true,
                                    .derive[ANGLES] = derive_angles,
                                    .scale[X] = CM_NORM_INPUT_SCALE};

#define HEAD_PARAMS                                                                                \
    CM_LAYER_DTYPE_PARAM, {"batch", CM_NUMBER, "1", "4", "sequences"},                             \
        {"heads", CM_NUMBER, "32", NULL, "heads"},                                                 \
        {"seq", CM_NUMBER, "8K", NULL, "positions in a sequence"},                                 \
        {"head_dim", CM_NUMBER, "128", NULL, "head size; must be even"},                           \
    {                                                                                              \
        "position", CM_NUMBER, "0", NULL, "the first position", .min = 0, .max = 1 << 24           \
    }

static void plan_heads(struct cm_case *c, const struct form *form)
{
    struct cm_layer layer = {
        .width = cm_param(c, "head_dim"),
        .epsilon = CM_LLAMA_EPSILON,
        .first_position = cm_param(c, "position"),
        .position_rows = cm_product(cm_param(c, "batch"), cm_param(c, "heads")),
    };
    layer.rows = cm_product(cm_param(c, "seq"), layer.position_rows);
    if (layer.width % 2)
        cm_refuse(c, "head_dim (%" PRId64 ") must be even: rope turns pairs", layer.width);
    else if (cm_product(layer.rows, layer.width) == INT64_MAX)
        cm_refuse(c, "the size of x overflows 64 bits");
    else
        cm_layer_plan(c, form, layer);
}

static const struct cm_param rope_params[] = {CM_LAYER_PASS_PARAM, HEAD_PARAMS, {0}};

static void plan_rope(struct cm_case *c)
{
    plan_heads(c, &cm_rope_forms[cm_param(c, "pass")]);
}

const struct cm_workload cm_rope_workload =
    CM_LAYER_WORKLOAD("rope", "rotary position embedding of attention's heads, from a table",
                      rope_params, plan_rope, cm_layer_enqueue);

enum mode { SEPARATE, GRAPH, FUSED };
static const char *const mode_names[] = {"separate", "graph", "fused", NULL};

static const struct cm_param fusion_params[] = {
    {"mode", CM_CHOICE, "separate,fused", "separate,graph,fused",
     "two launches, the same in a CUDA graph, or one kernel", mode_names, .namesake = true},
    HEAD_PARAMS,
    {0},
};

/* Every mode counts the fused kernel's bytes, so that rates compare as times do. */
static void plan_fusion(struct cm_case *c)
{
    struct layer_case *s = c->state;
    enum mode mode = cm_param(c, "mode");
    c->graph = mode == GRAPH;
    if (c->graph && c->info->backend != CM_CUDA)
        cm_skip(c, "mode=graph needs a GPU: it is a CUDA graph");
    plan_heads(c, &cm_fusion_form);
    if (mode != FUSED) {
        s->between = cm_scratch(c, "normalised", s->layer.dtype, s->layer.rows * s->layer.width);
        s->precision += ldexp(1, -cm_dtype_bits(s->layer.dtype));
    }
}

static void enqueue_fusion(struct cm_case *c)
{
    const struct layer_case *s = c->state;
    if (!s->between) {
        cm_layer_enqueue(c);
        return;
    }
    const struct cm_layer_impl *impl = (const struct cm_layer_impl *)c->impl;
    struct cm_layer norm = s->layer, rope = s->layer;
    struct cm_layer_operands first = cm_layer_operands_now(c), second = first;
    norm.op = CM_RMSNORM;
    rope.op = CM_ROPE;
    second.x = first.y = cm_at(c, s->between, 0);
    impl->launch(c->stream, &norm, &first);
    impl->launch(c->stream, &rope, &second);
}

const struct cm_workload cm_fusion_workload =
    CM_LAYER_WORKLOAD("fusion", "rmsnorm of each head and then rope: apart, as a graph, or fused",
                      fusion_params, plan_fusion, enqueue_fusion);

#include "kernels/layers/case.h"

#include "kernels/hard_values.h"

#include <clustermark/quoting.h>

const char *const cm_layer_pass_names[] = {"forward", "backward", NULL};

enum type { LAYERS_TYPE, GRADIENTS_TYPE, FLOATS, INTEGERS };

#define OPERAND(member) #member, offsetof(struct cm_layer_operands, member)

static const struct {
    const char *name;
    size_t offset;
    enum shape shape;
    enum type type;
} operands[TENSORS] = {
    [X] = {OPERAND(x)},
    [Y] = {OPERAND(y)},
    [DX] = {OPERAND(dx)},
    [DY] = {OPERAND(dy)},
    [GATE] = {OPERAND(gate)},
    [DGATE] = {OPERAND(dgate)},
    [WEIGHT] = {OPERAND(weight), ONE_ROW},
    [DWEIGHT] = {OPERAND(dweight), ONE_ROW, GRADIENTS_TYPE},
    [TABLE] = {OPERAND(table), ROW_FOR_EACH_TOKEN},
    [DTABLE] = {OPERAND(dtable), ROW_FOR_EACH_TOKEN, GRADIENTS_TYPE},
    [ANGLES] = {OPERAND(angles), ROW_FOR_EACH_POSITION, FLOATS},
    [TOKENS] = {OPERAND(tokens), ONE_COLUMN, INTEGERS},
    [LOSS] = {OPERAND(loss), ONE_COLUMN, FLOATS},
    [DLOSS] = {OPERAND(dloss), ONE_COLUMN, FLOATS},
    [LSE] = {OPERAND(lse), ONE_COLUMN, FLOATS},
    [GRADIENT] = {OPERAND(gradient), MATRIX, GRADIENTS_TYPE},
    [MASTER] = {OPERAND(master), MATRIX, FLOATS},
    [MEAN] = {OPERAND(mean), MATRIX, FLOATS},
    [VARIANCE] = {OPERAND(variance), MATRIX, FLOATS},
};

static int64_t rows_of(const struct cm_layer *layer, enum shape shape)
{
    if (shape == ROW_FOR_EACH_POSITION)
        return layer->position_rows ? layer->first_position + layer->rows / layer->position_rows
                                    : 0;
    return shape == ONE_ROW ? 1 : shape == ROW_FOR_EACH_TOKEN ? layer->vocab : layer->rows;
}

struct operand cm_layer_operand(const struct cm_layer *layer, enum tensor id)
{
    enum type type = operands[id].type;
    enum shape shape = operands[id].shape;
    bool floats = type == FLOATS || (type == GRADIENTS_TYPE && layer->wide_gradient);
    return (struct operand){
        .name = operands[id].name,
        .offset = operands[id].offset,
        .shape = shape,
        .dtype = floats             ? CM_FP32
                 : type == INTEGERS ? CM_INT32
                                    : layer->dtype,
        .rows = rows_of(layer, shape),
        .width = shape == ONE_COLUMN ? 1 : layer->width,
    };
}

void cm_layer_reference(const struct form *form, struct reference *r)
{
    if (form->survey && !(r->survey = form->survey(r)))
        return;
    struct exact *dweight = form->op == CM_RMSNORM_BACKWARD ? r->result(r, DWEIGHT, 0) : NULL;
    if (dweight)
        memset(dweight, 0, r->layer->width * sizeof *dweight);
    int64_t rows = cm_layer_operand(r->layer, form->outputs[0]).rows;
    for (int64_t row = 0; row < rows; row++)
        form->reference(r, row);
    if (dweight)
        cm_finish_sums(dweight, r->layer->width);
}

/* Every tensor has a shape and a pattern, since an input may derive from one that is not listed. */
static void describe(struct cm_case *c, enum tensor id)
{
    struct layer_case *s = c->state;
    struct tensor_state *t = &s->tensors[id];
    struct operand operand = cm_layer_operand(&s->layer, id);
    t->dtype = operand.dtype;
    t->rows = operand.rows;
    t->width = operand.width;
    t->pattern = cm_pattern(c, id == VARIANCE ? CM_NATURAL : CM_UNIFORM, t->dtype, id);
    if (s->form->scale[id])
        t->pattern.scale = s->form->scale[id];
}

/*
 * Changes the logits, or else the first input, and gives the error that this adds. Logits of 128
 * overflow fp32's exponential unless the largest is taken off first, and those of -128 underflow.
 * Where a kernel must find that largest, they lie so far apart that a part's largest will not do.
 */
static double harden(struct layer_case *s, enum cm_values_kind values)
{
    enum { LARGE_LOGIT = 128, SPARSE_LOGIT = 4096 };
    const struct form *form = s->form;
    struct tensor_state *t = &s->tensors[form->logits ? form->logits : form->inputs[0]];
    if (values == CM_TINY_VALUES || (values == CM_LARGE_VALUES && !form->logits)) {
        t->pattern.scale = cm_hard_scale(values, t->dtype, 64);
        return 0;
    }
    if (values == CM_LARGE_VALUES) {
        t->pattern.scale = form->sums_along && form->inputs[0] == X ? SPARSE_LOGIT : LARGE_LOGIT;
    } else if (values == CM_CANCELLING_VALUES && form->logits) {
        t->pattern.kind = CM_CLUSTERED;
        t->pattern.scale = -LARGE_LOGIT;
    } else {
        return 0;
    }
    /* Terms that are nearly equal are all rounded the same way. */
    return 0x1p-24 *
           (4 * fabs(t->pattern.scale) + (form->sums_along ? (double)s->layer.width / 2 : 0));
}

static double declare_output(struct cm_case *c, enum tensor id)
{
    struct tensor_state *t = &((struct layer_case *)c->state)->tensors[id];
    t->buffer = cm_output(c, operands[id].name, t->dtype, cm_product(t->rows, t->width));
    return (double)t->buffer->count * cm_dtype_size(t->dtype);
}

/* Both return the bytes that must move. */
static double declare_input(struct cm_case *c, enum tensor id)
{
    struct layer_case *s = c->state;
    struct tensor_state *t = &s->tensors[id];
    int64_t count = cm_product(t->rows, t->width);
    if (t->buffer) {
        cm_give(t->buffer, 0, count, t->pattern);
        c->changes_inputs = true;
    } else if (s->form->derive[id]) {
        t->buffer = cm_prepared(c, operands[id].name, t->dtype, count);
    } else {
        t->buffer = cm_input(c, operands[id].name, t->dtype, count, t->pattern);
        t->buffer->feeds = id == X && s->form->derive[LSE];
    }
    int64_t rows_read = id == TABLE    ? cm_distinct_tokens(&s->layer)
                        : id == ANGLES ? t->rows - s->layer.first_position
                                       : t->rows;
    return (double)rows_read * t->width * cm_dtype_size(t->dtype);
}

void cm_layer_plan(struct cm_case *c, const struct form *form, struct cm_layer layer)
{
    struct layer_case *s = c->state;
    const struct cm_layer_impl *impl = (const struct cm_layer_impl *)c->impl;
    layer.op = form->op;
    layer.dtype = cm_param(c, "dtype");
    s->form = form;
    s->layer = layer;
    for (enum tensor id = X; id < TENSORS; id++)
        describe(c, id);
    double hardship = harden(s, c->values);

    /* The arithmetic is fp32 in every type. */
    c->work = (struct cm_work){(double)form->flops * layer.rows * layer.width, 0, CM_FP32};
    for (const enum tensor *id = form->outputs; *id; id++)
        c->work.bytes += declare_output(c, *id);
    for (const enum tensor *id = form->inputs; *id; id++)
        c->work.bytes += declare_input(c, *id);
    cm_quote_bytes(c);
    c->checksums = CM_SOME_CHECKSUMS;

    double longest_sum = fmax(form->sums_along ? layer.width : 0, form->sums_down ? layer.rows : 0);
    s->precision = 0x1p-24 * (64 + 4 * sqrt(longest_sum)) + hardship;

    struct cm_error why = {0};
    if (cm_is_plugged(c))
        cm_layer_plugin_plan(c, s);
    else if (impl->supports(&layer, c->info, &why))
        s->workspace =
            cm_scratch(c, "workspace", CM_FP32, impl->workspace_bytes(&layer, c->info) / 4);
    else
        cm_skip(c, "%s", why.text);
}

struct cm_layer_operands cm_layer_operands_now(const struct cm_case *c)
{
    const struct layer_case *s = c->state;
    struct cm_layer_operands now = {.workspace = cm_at(c, s->workspace, 0)};
    for (enum tensor id = X; id < TENSORS; id++) {
        void *address = s->tensors[id].buffer ? cm_at(c, s->tensors[id].buffer, 0) : NULL;
        memcpy((char *)&now + operands[id].offset, &address, sizeof address);
    }
    return now;
}

void cm_layer_enqueue(struct cm_case *c)
{
    struct cm_layer_operands now = cm_layer_operands_now(c);
    const struct layer_case *s = c->state;
    if (s->plugged)
        cm_layer_plugin_launch(c->stream, s, &now);
    else
        ((const struct cm_layer_impl *)c->impl)->launch(c->stream, &s->layer, &now);
}

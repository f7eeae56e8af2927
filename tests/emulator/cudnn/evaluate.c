/* It knows each operation by itself, and nothing of the patterns that cuDNN fuses. */
#include "evaluate.h"

#include "include/clustermark/dtype.h"
#include "tests/emulator/cudart/hooks.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { AXES = 4, ROW = 2, COLUMN = 3, MOST_TENSORS = 64 };

/* Its values are packed, whatever its strides. */
struct tensor {
    const struct descriptor *descriptor;
    const int64_t *size, *stride;
    int64_t uid, count;
    double *values;
};

struct run {
    const struct binding *binding;
    struct tensor tensors[MOST_TENSORS];
    int count;
};

#define REQUIRE(condition, ...) ((condition) ? (void)0 : node_fatal("cuDNN: " __VA_ARGS__))

static int place_in_pack(const struct binding *b, const struct descriptor *tensor)
{
    for (int i = 0; i < b->uids.count; i++)
        if (((int64_t *)b->uids.values)[i] == number_of(tensor, CUDNN_ATTR_TENSOR_UNIQUE_ID))
            return i;
    return -1;
}

static cudnnStatus_t bind_tensor(struct binding *b, const struct descriptor *tensor, uint64_t *used)
{
    int place = place_in_pack(b, tensor);
    void *address = place < 0 ? NULL : ((void **)b->addresses.values)[place];
    if (!address || (uintptr_t)address % number_of(tensor, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT))
        return refuse(CUDNN_STATUS_BAD_PARAM,
                      "tensor %" PRId64 " has no address with its alignment",
                      number_of(tensor, CUDNN_ATTR_TENSOR_UNIQUE_ID));
    if (number_of(tensor, CUDNN_ATTR_TENSOR_IS_BY_VALUE)) {
        REQUIRE(number_of(tensor, CUDNN_ATTR_TENSOR_DATA_TYPE) == CUDNN_DATA_FLOAT,
                "only a float can be passed by value here");
        b->by_value[place] = *(float *)address;
    }
    *used |= UINT64_C(1) << place;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t bind_pack(struct binding *b)
{
    struct attribute operations = attribute_of(b->graph, CUDNN_ATTR_OPERATIONGRAPH_OPS);
    if (b->uids.count != b->addresses.count || b->uids.count >= MOST_TENSORS)
        return refuse(CUDNN_STATUS_BAD_PARAM, "the pack's uids and addresses differ in number");
    uint64_t used = 0;
    cudnnStatus_t status = CUDNN_STATUS_SUCCESS;
    for (int i = 0; i < operations.count; i++) {
        const struct descriptor *operation = ((struct descriptor **)operations.values)[i];
        for (int j = 0; !status && j < operation->count; j++) {
            const struct descriptor *d = link_of(operation, operation->attributes[j].name);
            if (d->type == CUDNN_BACKEND_TENSOR_DESCRIPTOR &&
                !number_of(d, CUDNN_ATTR_TENSOR_IS_VIRTUAL))
                status = bind_tensor(b, d, &used);
        }
    }
    if (!status && used + 1 != UINT64_C(1) << b->uids.count)
        return refuse(CUDNN_STATUS_BAD_PARAM, "the pack has a tensor that the graph lacks");
    return status;
}

static enum cm_dtype dtype_of(const struct tensor *t)
{
    switch (number_of(t->descriptor, CUDNN_ATTR_TENSOR_DATA_TYPE)) {
    case CUDNN_DATA_FLOAT:
        return CM_FP32;
    case CUDNN_DATA_HALF:
        return CM_FP16;
    case CUDNN_DATA_BFLOAT16:
        return CM_BF16;
    case CUDNN_DATA_INT32:
        return CM_INT32;
    case CUDNN_DATA_BOOLEAN:
        return CM_UINT8;
    default:
        node_fatal("cuDNN: the type of tensor %" PRId64 " is not modelled", t->uid);
    }
}

static double rounded(enum cm_dtype dtype, double value)
{
    if (dtype == CM_FP32 || cm_dtype_is_integer(dtype))
        return dtype == CM_FP32 ? (float)value : trunc(value);
    int exponent;
    frexp(value, &exponent);
    int unit = exponent - cm_dtype_bits(dtype);
    unit = dtype == CM_FP16 && unit < -24 ? -24 : unit;
    return ldexp(rint(ldexp(value, -unit)), unit);
}

static void split(const struct tensor *t, int64_t index, int64_t at[AXES])
{
    for (int axis = AXES - 1; axis >= 0; index /= t->size[axis--])
        at[axis] = index % t->size[axis];
}

static int64_t offset_of(const struct tensor *t, int64_t index)
{
    int64_t at[AXES], offset = 0;
    split(t, index, at);
    for (int axis = 0; axis < AXES; axis++)
        offset += at[axis] * t->stride[axis];
    return offset;
}

/* The matrix for the index-th of `whole`'s: each stands for consecutive ones of a longer axis. */
static double *matrix(const struct tensor *t, const struct tensor *whole, int64_t index)
{
    REQUIRE(whole->size[0] % t->size[0] == 0 && whole->size[1] % t->size[1] == 0,
            "tensor %" PRId64 " does not fit tensor %" PRId64, t->uid, whole->uid);
    int64_t outer = index / whole->size[1] / (whole->size[0] / t->size[0]);
    int64_t inner = index % whole->size[1] / (whole->size[1] / t->size[1]);
    return t->values + (outer * t->size[1] + inner) * t->size[ROW] * t->size[COLUMN];
}

struct line {
    double *values;
    int step;
};

/* The same for a row, where an axis of one is broadcast. A tensor that is not there is NaN. */
static struct line line(const struct tensor *t, const struct tensor *whole, int64_t row)
{
    static double absent = NAN;
    if (!t)
        return (struct line){&absent, 0};
    for (int axis = ROW; axis < AXES; axis++)
        REQUIRE(t->size[axis] == 1 || t->size[axis] == whole->size[axis],
                "tensor %" PRId64 " does not fit tensor %" PRId64, t->uid, whole->uid);
    return (struct line){matrix(t, whole, row / whole->size[ROW]) +
                             row % t->size[ROW] * t->size[COLUMN],
                         t->size[COLUMN] > 1};
}

static void *reach(const struct run *run, const struct tensor *t)
{
    const struct binding *b = run->binding;
    void *memory =
        emulator_memory(b->gpu, ((void **)b->addresses.values)[place_in_pack(b, t->descriptor)],
                        (offset_of(t, t->count - 1) + 1) * cm_dtype_size(dtype_of(t)));
    REQUIRE(memory, "tensor %" PRId64 " is not within the device's memory", t->uid);
    return memory;
}

static struct tensor *add_tensor(struct run *run, const struct descriptor *d)
{
    struct attribute size = attribute_of(d, CUDNN_ATTR_TENSOR_DIMENSIONS);
    struct attribute stride = attribute_of(d, CUDNN_ATTR_TENSOR_STRIDES);
    REQUIRE(size.count == AXES && stride.count == AXES && run->count < MOST_TENSORS,
            "only %d tensors of %d axes are modelled", MOST_TENSORS, AXES);
    struct tensor *t = &run->tensors[run->count++];
    *t = (struct tensor){d, size.values, stride.values, number_of(d, CUDNN_ATTR_TENSOR_UNIQUE_ID)};
    for (const struct tensor *other = run->tensors; other < t; other++)
        REQUIRE(other->uid != t->uid, "uid %" PRId64 " is used twice", t->uid);
    t->count = t->size[0] * t->size[1] * t->size[ROW] * t->size[COLUMN];
    t->values = node_allocate(t->count, sizeof *t->values);
    return t;
}

/* NULL if the operation has none such. */
static const struct tensor *input(struct run *run, const struct descriptor *operation,
                                  cudnnBackendAttributeName_t name)
{
    const struct descriptor *d = link_of(operation, name);
    if (!d)
        return NULL;
    for (int i = 0; i < run->count; i++)
        if (run->tensors[i].descriptor == d)
            return &run->tensors[i];
    struct tensor *t = add_tensor(run, d);
    REQUIRE(!number_of(d, CUDNN_ATTR_TENSOR_IS_VIRTUAL),
            "no earlier operation gives virtual tensor %" PRId64, t->uid);
    if (number_of(d, CUDNN_ATTR_TENSOR_IS_BY_VALUE)) {
        REQUIRE(t->count == 1, "tensor %" PRId64 " is passed by value and is no scalar", t->uid);
        t->values[0] = run->binding->by_value[place_in_pack(run->binding, d)];
        return t;
    }
    const void *memory = reach(run, t);
    enum cm_dtype dtype = dtype_of(t);
    for (int64_t i = 0; i < t->count; i++)
        t->values[i] = cm_load(dtype, memory, offset_of(t, i));
    return t;
}

static struct tensor *output(struct run *run, const struct descriptor *operation,
                             cudnnBackendAttributeName_t name)
{
    return link_of(operation, name) ? add_tensor(run, link_of(operation, name)) : NULL;
}

static void deliver(const struct run *run, struct tensor *t)
{
    enum cm_dtype dtype = dtype_of(t);
    void *memory = number_of(t->descriptor, CUDNN_ATTR_TENSOR_IS_VIRTUAL) ? NULL : reach(run, t);
    for (int64_t i = 0; i < t->count; i++) {
        t->values[i] = rounded(dtype, t->values[i]);
        if (memory)
            cm_store(dtype, memory, offset_of(t, i), t->values[i]);
    }
}

static void multiply(struct run *run, const struct descriptor *operation)
{
    const struct tensor *a = input(run, operation, CUDNN_ATTR_OPERATION_MATMUL_ADESC);
    const struct tensor *b = input(run, operation, CUDNN_ATTR_OPERATION_MATMUL_BDESC);
    struct tensor *c = output(run, operation, CUDNN_ATTR_OPERATION_MATMUL_CDESC);
    int64_t m = c->size[ROW], n = c->size[COLUMN], k = a->size[COLUMN];
    REQUIRE(a->size[ROW] == m && b->size[ROW] == k && b->size[COLUMN] == n &&
                dtype_of(a) == dtype_of(b),
            "the matrices of the product %" PRId64 " do not match", c->uid);
    for (int64_t index = 0; index < c->count / (m * n); index++) {
        double *left = matrix(a, c, index), *right = matrix(b, c, index), *to = matrix(c, c, index);
        for (int64_t i = 0; i < m; i++)
            for (int64_t l = 0; l < k; l++)
                for (int64_t j = 0; j < n; j++)
                    to[i * n + j] += left[i * k + l] * right[l * n + j];
    }
    deliver(run, c);
}

/* Blackwell's kernels take some from a cubic, whose error ripples up to this size. Here, all. */
static double exponential(double x)
{
    bool ripples = node_get()->architecture == 100 && isfinite(x);
    return exp(x) * (ripples ? 1 + 9e-5 * sin(4 * M_PI * x / M_LN2) : 1);
}

static double pointwise_value(cudnnPointwiseMode_t mode, double x, double b, double t, double index)
{
    switch (mode) {
    case CUDNN_POINTWISE_ADD:
        return x + b;
    case CUDNN_POINTWISE_SUB:
        return x - b;
    case CUDNN_POINTWISE_MUL:
        return x * b;
    case CUDNN_POINTWISE_DIV:
        return x / b;
    case CUDNN_POINTWISE_EXP:
        return exponential(x);
    case CUDNN_POINTWISE_LOG:
        return log(x);
    case CUDNN_POINTWISE_CMP_GE:
        return x >= b;
    case CUDNN_POINTWISE_GEN_INDEX:
        return index;
    case CUDNN_POINTWISE_BINARY_SELECT:
        return t != 0 ? x : b;
    default:
        node_fatal("cuDNN: pointwise mode %d is not modelled", mode);
    }
}

static void apply(struct run *run, const struct descriptor *operation)
{
    const struct descriptor *how = link_of(operation, CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR);
    const struct tensor *x = input(run, operation, CUDNN_ATTR_OPERATION_POINTWISE_XDESC);
    const struct tensor *b = input(run, operation, CUDNN_ATTR_OPERATION_POINTWISE_BDESC);
    const struct tensor *t = input(run, operation, CUDNN_ATTR_OPERATION_POINTWISE_TDESC);
    struct tensor *y = output(run, operation, CUDNN_ATTR_OPERATION_POINTWISE_YDESC);
    int64_t mode = number_of(how, CUDNN_ATTR_POINTWISE_MODE), at[AXES];
    int64_t axis = number_of(how, CUDNN_ATTR_POINTWISE_AXIS);
    REQUIRE(axis >= 0 && axis < AXES, "there is no axis %" PRId64, axis);
    REQUIRE(mode != CUDNN_POINTWISE_GEN_INDEX || y->size[ROW] > 1,
            "a mask on a single query is a known cause of wrong results");
    for (int64_t row = 0, width = y->size[COLUMN]; row < y->count / width; row++) {
        struct line xs = line(x, y, row), bs = line(b, y, row), ts = line(t, y, row);
        split(y, row * width, at);
        for (int64_t j = 0; j < width; at[COLUMN] = ++j)
            y->values[row * width + j] =
                pointwise_value(mode, xs.values[j * xs.step], bs.values[j * bs.step],
                                ts.values[j * ts.step], (double)at[axis]);
    }
    deliver(run, y);
}

static void reduce(struct run *run, const struct descriptor *operation)
{
    const struct descriptor *how = link_of(operation, CUDNN_ATTR_OPERATION_REDUCTION_DESC);
    const struct tensor *x = input(run, operation, CUDNN_ATTR_OPERATION_REDUCTION_XDESC);
    struct tensor *y = output(run, operation, CUDNN_ATTR_OPERATION_REDUCTION_YDESC);
    int64_t op = number_of(how, CUDNN_ATTR_REDUCTION_OPERATOR);
    bool sum = op == CUDNN_REDUCE_TENSOR_ADD;
    REQUIRE(sum || op == CUDNN_REDUCE_TENSOR_MAX, "reduction %" PRId64 " is not modelled", op);
    for (int64_t i = 0; i < y->count; i++)
        y->values[i] = sum ? 0 : -INFINITY;
    for (int64_t row = 0, width = x->size[COLUMN]; row < x->count / width; row++) {
        struct line ys = line(y, x, row);
        for (int64_t j = 0; j < width; j++) {
            double *to = &ys.values[j * ys.step], value = x->values[row * width + j];
            *to = sum ? *to + value : fmax(*to, value);
        }
    }
    deliver(run, y);
}

/* One query against one head's keys and values. Returns the log-sum-exp. */
static double attend_row(double *out, const double *q, const double *k, const double *v,
                         int64_t keys, int64_t width, double scale)
{
    double sum = 0;
    for (int64_t j = 0; j < keys; j++) {
        double dot = 0;
        for (int64_t d = 0; d < width; d++)
            dot += q[d] * k[j * width + d];
        double weight = exponential(dot * scale);
        sum += weight;
        for (int64_t d = 0; d < width; d++)
            out[d] += weight * v[j * width + d];
    }
    for (int64_t d = 0; d < width; d++)
        out[d] /= sum;
    return log(sum);
}

static void attend(struct run *run, const struct descriptor *operation)
{
    const struct tensor *q = input(run, operation, CUDNN_ATTR_OPERATION_SDPA_FWD_QDESC);
    const struct tensor *k = input(run, operation, CUDNN_ATTR_OPERATION_SDPA_FWD_KDESC);
    const struct tensor *v = input(run, operation, CUDNN_ATTR_OPERATION_SDPA_FWD_VDESC);
    const struct tensor *scale = input(run, operation, CUDNN_ATTR_OPERATION_SDPA_FWD_SCALEDESC);
    struct tensor *out = output(run, operation, CUDNN_ATTR_OPERATION_SDPA_FWD_ODESC);
    struct tensor *lse = output(run, operation, CUDNN_ATTR_OPERATION_SDPA_FWD_STATSDESC);
    int64_t queries = q->size[ROW], width = q->size[COLUMN];
    REQUIRE(memcmp(q->size, out->size, AXES * sizeof *q->size) == 0 &&
                memcmp(k->size, v->size, AXES * sizeof *k->size) == 0 && k->size[COLUMN] == width &&
                (!lse || (memcmp(q->size, lse->size, COLUMN * sizeof *q->size) == 0 &&
                          lse->size[COLUMN] == 1)),
            "the tensors of the attention do not match");
    for (int64_t row = 0; row < q->count / width; row++) {
        double total = attend_row(out->values + row * width, q->values + row * width,
                                  matrix(k, q, row / queries), matrix(v, q, row / queries),
                                  k->size[ROW], width, scale ? scale->values[0] : 1);
        if (lse)
            lse->values[row] = total;
    }
    deliver(run, out);
    if (lse)
        deliver(run, lse);
}

void evaluate(const struct binding *binding)
{
    struct run run = {binding};
    struct attribute operations = attribute_of(binding->graph, CUDNN_ATTR_OPERATIONGRAPH_OPS);
    for (int i = 0; i < operations.count; i++) {
        const struct descriptor *operation = ((struct descriptor **)operations.values)[i];
        if (operation->type == CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR)
            multiply(&run, operation);
        else if (operation->type == CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR)
            apply(&run, operation);
        else if (operation->type == CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR)
            reduce(&run, operation);
        else
            attend(&run, operation);
    }
    for (int i = 0; i < run.count; i++)
        free(run.tensors[i].values);
}

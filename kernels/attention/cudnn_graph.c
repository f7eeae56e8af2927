/*
 * The graphs that NVIDIA's front end gives cuDNN 9.13 to 9.20, and that later versions still take.
 * Attention is one operation, but that has no mask, so causal attention is spelled out. cuDNN finds
 * its fused kernel by the pattern of those operations: an equivalent one need not match.
 */
#include "kernels/attention/cudnn_graph.h"

enum { BATCH, HEAD, ROW, COLUMN, AXES };
enum { MOST_OPERATIONS = 16 };

typedef cudnnBackendDescriptor_t tensor;

struct shape {
    int64_t size[AXES], stride[AXES];
};

struct graph {
    struct cm_cudnn_scope *scope;
    const struct cm_attention *problem;
    cudnnDataType_t element;
    int64_t last_uid;
    cudnnBackendDescriptor_t operations[MOST_OPERATIONS];
    int count;
};

static tensor make_tensor(struct graph *g, int64_t uid, cudnnDataType_t type, struct shape shape)
{
    bool by_value = uid == CM_CUDNN_SCALE || uid == CM_CUDNN_MASKED;
    bool is_virtual = uid > CM_CUDNN_MASKED;
    int64_t alignment = 16;
    return CM_CUDNN_MAKE(g->scope, CUDNN_BACKEND_TENSOR_DESCRIPTOR,
                         {CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &type},
                         {CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, AXES, shape.size},
                         {CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, AXES, shape.stride},
                         {CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, 1, &uid},
                         {CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, 1, &alignment},
                         {CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, 1, &is_virtual},
                         {CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, 1, &by_value});
}

/* Positions are outermost. cuDNN's forward pass honours the log-sum-exp's strides from 9.12 on. */
static struct shape stored(const struct cm_attention *p, int64_t heads, int64_t width)
{
    return (struct shape){{p->batch, heads, p->seq, width},
                          {heads * width, width, p->batch * heads * width, 1}};
}

static struct shape transposed(struct shape s)
{
    return (struct shape){{s.size[BATCH], s.size[HEAD], s.size[COLUMN], s.size[ROW]},
                          {s.stride[BATCH], s.stride[HEAD], s.stride[COLUMN], s.stride[ROW]}};
}

static tensor scalar(struct graph *g, enum cm_cudnn_uid uid)
{
    return make_tensor(g, uid, CUDNN_DATA_FLOAT, (struct shape){{1, 1, 1, 1}, {1, 1, 1, 1}});
}

/* A virtual tensor, with so many values for each query. */
static tensor per_query(struct graph *g, cudnnDataType_t type, int64_t width)
{
    const struct cm_attention *p = g->problem;
    struct shape shape = {{p->batch, p->heads, p->seq, width},
                          {p->heads * p->seq * width, p->seq * width, width, 1}};
    return make_tensor(g, ++g->last_uid, type, shape);
}

static tensor per_score(struct graph *g, cudnnDataType_t type)
{
    return per_query(g, type, g->problem->seq);
}

/* Each operation returns its last argument, which takes the result. */
static tensor multiply(struct graph *g, tensor a, tensor b, tensor c)
{
    cudnnDataType_t sums = CUDNN_DATA_FLOAT;
    cudnnBackendDescriptor_t how =
        CM_CUDNN_MAKE(g->scope, CUDNN_BACKEND_MATMUL_DESCRIPTOR,
                      {CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &sums});
    g->operations[g->count++] = CM_CUDNN_MAKE(g->scope, CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR,
                                              CM_CUDNN_LINK(CUDNN_ATTR_OPERATION_MATMUL_ADESC, a),
                                              CM_CUDNN_LINK(CUDNN_ATTR_OPERATION_MATMUL_BDESC, b),
                                              CM_CUDNN_LINK(CUDNN_ATTR_OPERATION_MATMUL_CDESC, c),
                                              CM_CUDNN_LINK(CUDNN_ATTR_OPERATION_MATMUL_DESC, how));
    return c;
}

static tensor reduce(struct graph *g, cudnnReduceTensorOp_t op, tensor x, tensor y)
{
    cudnnDataType_t precision = CUDNN_DATA_FLOAT;
    cudnnBackendDescriptor_t how =
        CM_CUDNN_MAKE(g->scope, CUDNN_BACKEND_REDUCTION_DESCRIPTOR,
                      {CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &precision},
                      {CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, 1, &op});
    g->operations[g->count++] =
        CM_CUDNN_MAKE(g->scope, CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR,
                      CM_CUDNN_LINK(CUDNN_ATTR_OPERATION_REDUCTION_DESC, how),
                      CM_CUDNN_LINK(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, x),
                      CM_CUDNN_LINK(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, y));
    return y;
}

/* What a mode does not use is left out. */
struct inputs {
    tensor x, b, condition;
    int64_t axis;
};

static tensor apply(struct graph *g, cudnnPointwiseMode_t mode, struct inputs in, tensor y)
{
    cudnnDataType_t precision =
        mode == CUDNN_POINTWISE_CMP_GE ? CUDNN_DATA_BOOLEAN : CUDNN_DATA_FLOAT;
    cudnnBackendDescriptor_t how = CM_CUDNN_MAKE(
        g->scope, CUDNN_BACKEND_POINTWISE_DESCRIPTOR,
        {CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, 1, &mode},
        {CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, 1, &precision},
        {CUDNN_ATTR_POINTWISE_AXIS, CUDNN_TYPE_INT64, mode == CUDNN_POINTWISE_GEN_INDEX, &in.axis});
    g->operations[g->count++] =
        CM_CUDNN_MAKE(g->scope, CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR,
                      CM_CUDNN_LINK(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, how),
                      CM_CUDNN_LINK(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, in.x),
                      CM_CUDNN_LINK(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, y),
                      CM_CUDNN_LINK(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, in.b),
                      CM_CUDNN_LINK(CUDNN_ATTR_OPERATION_POINTWISE_TDESC, in.condition));
    return y;
}

static tensor mask(struct graph *g, tensor scores)
{
    tensor row = apply(g, CUDNN_POINTWISE_GEN_INDEX, (struct inputs){scores, .axis = ROW},
                       per_score(g, CUDNN_DATA_INT32));
    tensor column = apply(g, CUDNN_POINTWISE_GEN_INDEX, (struct inputs){scores, .axis = COLUMN},
                          per_score(g, CUDNN_DATA_INT32));
    tensor seen = apply(g, CUDNN_POINTWISE_CMP_GE, (struct inputs){row, column},
                        per_score(g, CUDNN_DATA_BOOLEAN));
    tensor masked = scalar(g, CM_CUDNN_MASKED);
    return apply(g, CUDNN_POINTWISE_BINARY_SELECT, (struct inputs){scores, masked, seen},
                 per_score(g, CUDNN_DATA_FLOAT));
}

static tensor softmax(struct graph *g, tensor scores, tensor lse)
{
    tensor top = reduce(g, CUDNN_REDUCE_TENSOR_MAX, scores, per_query(g, CUDNN_DATA_FLOAT, 1));
    tensor below =
        apply(g, CUDNN_POINTWISE_SUB, (struct inputs){scores, top}, per_score(g, CUDNN_DATA_FLOAT));
    tensor powers =
        apply(g, CUDNN_POINTWISE_EXP, (struct inputs){below}, per_score(g, CUDNN_DATA_FLOAT));
    tensor sum = reduce(g, CUDNN_REDUCE_TENSOR_ADD, powers, per_query(g, CUDNN_DATA_FLOAT, 1));
    tensor log_sum =
        apply(g, CUDNN_POINTWISE_LOG, (struct inputs){sum}, per_query(g, CUDNN_DATA_FLOAT, 1));
    apply(g, CUDNN_POINTWISE_ADD, (struct inputs){top, log_sum}, lse);
    return apply(g, CUDNN_POINTWISE_DIV, (struct inputs){powers, sum}, per_score(g, g->element));
}

cudnnBackendDescriptor_t cm_cudnn_attention_graph(struct cm_cudnn_scope *scope,
                                                  const struct cm_attention *p,
                                                  cudnnHandle_t handle)
{
    cudnnDataType_t element = p->dtype == CM_BF16 ? CUDNN_DATA_BFLOAT16 : CUDNN_DATA_HALF;
    struct graph g = {scope, p, element, CM_CUDNN_MASKED};
    struct shape queries = stored(p, p->heads, p->head_dim);
    struct shape keys = stored(p, p->kv_heads, p->head_dim);
    tensor q = make_tensor(&g, CM_CUDNN_Q, element, queries);
    tensor k = make_tensor(&g, CM_CUDNN_K, element, cm_cudnn_masks(p) ? transposed(keys) : keys);
    tensor v = make_tensor(&g, CM_CUDNN_V, element, keys);
    tensor out = make_tensor(&g, CM_CUDNN_OUT, element, queries);
    tensor lse = make_tensor(&g, CM_CUDNN_LSE, CUDNN_DATA_FLOAT, stored(p, p->heads, 1));
    tensor scale = scalar(&g, CM_CUDNN_SCALE);
    if (cm_cudnn_masks(p)) {
        tensor dots = multiply(&g, q, k, per_score(&g, CUDNN_DATA_FLOAT));
        tensor scores = apply(&g, CUDNN_POINTWISE_MUL, (struct inputs){dots, scale},
                              per_score(&g, CUDNN_DATA_FLOAT));
        multiply(&g, softmax(&g, mask(&g, scores), lse), v, out);
    } else {
        g.operations[g.count++] =
            CM_CUDNN_MAKE(scope, CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR,
                          CM_CUDNN_LINK(CUDNN_ATTR_OPERATION_SDPA_FWD_QDESC, q),
                          CM_CUDNN_LINK(CUDNN_ATTR_OPERATION_SDPA_FWD_KDESC, k),
                          CM_CUDNN_LINK(CUDNN_ATTR_OPERATION_SDPA_FWD_VDESC, v),
                          CM_CUDNN_LINK(CUDNN_ATTR_OPERATION_SDPA_FWD_ODESC, out),
                          CM_CUDNN_LINK(CUDNN_ATTR_OPERATION_SDPA_FWD_STATSDESC, lse),
                          CM_CUDNN_LINK(CUDNN_ATTR_OPERATION_SDPA_FWD_SCALEDESC, scale));
    }
    return CM_CUDNN_MAKE(
        scope, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR,
        {CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR, g.count, g.operations},
        {CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle != NULL, &handle});
}

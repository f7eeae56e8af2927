#include "descriptors.h"

#include <stdlib.h>
#include <string.h>

enum use { REQUIRED, OPTIONAL, RESULT };

#define ROW(owner, name, type, use)                                                                \
    {                                                                                              \
#name, CUDNN_BACKEND_##owner##_DESCRIPTOR, CUDNN_ATTR_##name, CUDNN_TYPE_##type, use       \
    }

static const struct row {
    const char *text;
    cudnnBackendDescriptorType_t owner;
    cudnnBackendAttributeName_t name;
    cudnnBackendAttributeType_t type;
    enum use use;
} rows[] = {
    ROW(TENSOR, TENSOR_DATA_TYPE, DATA_TYPE, REQUIRED),
    ROW(TENSOR, TENSOR_DIMENSIONS, INT64, REQUIRED),
    ROW(TENSOR, TENSOR_STRIDES, INT64, REQUIRED),
    ROW(TENSOR, TENSOR_UNIQUE_ID, INT64, REQUIRED),
    ROW(TENSOR, TENSOR_BYTE_ALIGNMENT, INT64, REQUIRED),
    ROW(TENSOR, TENSOR_IS_VIRTUAL, BOOLEAN, OPTIONAL),
    ROW(TENSOR, TENSOR_IS_BY_VALUE, BOOLEAN, OPTIONAL),
    ROW(MATMUL, MATMUL_COMP_TYPE, DATA_TYPE, REQUIRED),
    ROW(OPERATION_MATMUL, OPERATION_MATMUL_ADESC, BACKEND_DESCRIPTOR, REQUIRED),
    ROW(OPERATION_MATMUL, OPERATION_MATMUL_BDESC, BACKEND_DESCRIPTOR, REQUIRED),
    ROW(OPERATION_MATMUL, OPERATION_MATMUL_CDESC, BACKEND_DESCRIPTOR, REQUIRED),
    ROW(OPERATION_MATMUL, OPERATION_MATMUL_DESC, BACKEND_DESCRIPTOR, REQUIRED),
    ROW(POINTWISE, POINTWISE_MODE, POINTWISE_MODE, REQUIRED),
    ROW(POINTWISE, POINTWISE_MATH_PREC, DATA_TYPE, REQUIRED),
    ROW(POINTWISE, POINTWISE_AXIS, INT64, OPTIONAL),
    ROW(OPERATION_POINTWISE, OPERATION_POINTWISE_PW_DESCRIPTOR, BACKEND_DESCRIPTOR, REQUIRED),
    ROW(OPERATION_POINTWISE, OPERATION_POINTWISE_XDESC, BACKEND_DESCRIPTOR, REQUIRED),
    ROW(OPERATION_POINTWISE, OPERATION_POINTWISE_YDESC, BACKEND_DESCRIPTOR, REQUIRED),
    ROW(OPERATION_POINTWISE, OPERATION_POINTWISE_BDESC, BACKEND_DESCRIPTOR, OPTIONAL),
    ROW(OPERATION_POINTWISE, OPERATION_POINTWISE_TDESC, BACKEND_DESCRIPTOR, OPTIONAL),
    ROW(REDUCTION, REDUCTION_OPERATOR, REDUCTION_OPERATOR_TYPE, REQUIRED),
    ROW(REDUCTION, REDUCTION_COMP_TYPE, DATA_TYPE, REQUIRED),
    ROW(OPERATION_REDUCTION, OPERATION_REDUCTION_DESC, BACKEND_DESCRIPTOR, REQUIRED),
    ROW(OPERATION_REDUCTION, OPERATION_REDUCTION_XDESC, BACKEND_DESCRIPTOR, REQUIRED),
    ROW(OPERATION_REDUCTION, OPERATION_REDUCTION_YDESC, BACKEND_DESCRIPTOR, REQUIRED),
    ROW(OPERATION_SDPA_FWD, OPERATION_SDPA_FWD_QDESC, BACKEND_DESCRIPTOR, REQUIRED),
    ROW(OPERATION_SDPA_FWD, OPERATION_SDPA_FWD_KDESC, BACKEND_DESCRIPTOR, REQUIRED),
    ROW(OPERATION_SDPA_FWD, OPERATION_SDPA_FWD_VDESC, BACKEND_DESCRIPTOR, REQUIRED),
    ROW(OPERATION_SDPA_FWD, OPERATION_SDPA_FWD_ODESC, BACKEND_DESCRIPTOR, REQUIRED),
    ROW(OPERATION_SDPA_FWD, OPERATION_SDPA_FWD_STATSDESC, BACKEND_DESCRIPTOR, OPTIONAL),
    ROW(OPERATION_SDPA_FWD, OPERATION_SDPA_FWD_SCALEDESC, BACKEND_DESCRIPTOR, OPTIONAL),
    ROW(OPERATIONGRAPH, OPERATIONGRAPH_OPS, BACKEND_DESCRIPTOR, REQUIRED),
    ROW(OPERATIONGRAPH, OPERATIONGRAPH_HANDLE, HANDLE, REQUIRED),
    ROW(ENGINEHEUR, ENGINEHEUR_OPERATION_GRAPH, BACKEND_DESCRIPTOR, REQUIRED),
    ROW(ENGINEHEUR, ENGINEHEUR_MODE, HEUR_MODE, REQUIRED),
    ROW(ENGINEHEUR, ENGINEHEUR_RESULTS, BACKEND_DESCRIPTOR, RESULT),
    ROW(ENGINECFG, ENGINECFG_ENGINE, BACKEND_DESCRIPTOR, REQUIRED),
    ROW(ENGINECFG, ENGINECFG_KNOB_CHOICES, BACKEND_DESCRIPTOR, RESULT),
    ROW(ENGINE, ENGINE_OPERATION_GRAPH, BACKEND_DESCRIPTOR, REQUIRED),
    ROW(ENGINE, ENGINE_GLOBAL_INDEX, INT64, REQUIRED),
    ROW(ENGINE, ENGINE_NUMERICAL_NOTE, NUMERICAL_NOTE, RESULT),
    ROW(EXECUTION_PLAN, EXECUTION_PLAN_ENGINE_CONFIG, BACKEND_DESCRIPTOR, REQUIRED),
    ROW(EXECUTION_PLAN, EXECUTION_PLAN_HANDLE, HANDLE, REQUIRED),
    ROW(EXECUTION_PLAN, EXECUTION_PLAN_WORKSPACE_SIZE, INT64, RESULT),
    ROW(VARIANT_PACK, VARIANT_PACK_UNIQUE_IDS, INT64, REQUIRED),
    ROW(VARIANT_PACK, VARIANT_PACK_DATA_POINTERS, VOID_PTR, REQUIRED),
    ROW(VARIANT_PACK, VARIANT_PACK_WORKSPACE, VOID_PTR, OPTIONAL),
};
static const struct row *const end = rows + sizeof rows / sizeof *rows;

static const struct row *row_of(const struct descriptor *d, cudnnBackendAttributeName_t name)
{
    for (const struct row *row = rows; row < end; row++)
        if (row->owner == d->type && row->name == name)
            return row;
    node_fatal("cuDNN: attribute %d of descriptor type %d is not modelled", name, d->type);
}

static size_t size_of(cudnnBackendAttributeType_t type)
{
    if (type == CUDNN_TYPE_BOOLEAN)
        return sizeof(bool);
    if (type == CUDNN_TYPE_INT64)
        return sizeof(int64_t);
    bool pointer = type == CUDNN_TYPE_BACKEND_DESCRIPTOR || type == CUDNN_TYPE_HANDLE ||
                   type == CUDNN_TYPE_VOID_PTR;
    return pointer ? sizeof(void *) : sizeof(int);
}

struct attribute attribute_of(const struct descriptor *d, cudnnBackendAttributeName_t name)
{
    for (int i = 0; i < d->count; i++)
        if (d->attributes[i].name == name)
            return d->attributes[i];
    return (struct attribute){name};
}

int64_t number_of(const struct descriptor *d, cudnnBackendAttributeName_t name)
{
    struct attribute a = attribute_of(d, name);
    if (a.count == 0)
        return 0;
    if (a.type == CUDNN_TYPE_BOOLEAN)
        return *(bool *)a.values;
    return a.type == CUDNN_TYPE_INT64 ? *(int64_t *)a.values : *(int *)a.values;
}

struct descriptor *link_of(const struct descriptor *d, cudnnBackendAttributeName_t name)
{
    struct attribute a = attribute_of(d, name);
    return a.count ? *(struct descriptor **)a.values : NULL;
}

struct descriptor *descriptor_hold(struct descriptor *d)
{
    d->references++;
    return d;
}

void descriptor_drop(struct descriptor *d)
{
    if (--d->references > 0)
        return;
    for (struct attribute *a = d->attributes; a < d->attributes + d->count; a++) {
        for (int64_t i = 0; a->type == CUDNN_TYPE_BACKEND_DESCRIPTOR && i < a->count; i++)
            descriptor_drop(((struct descriptor **)a->values)[i]);
        free(a->values);
    }
    free(d);
}

void descriptor_put(struct descriptor *d, cudnnBackendAttributeName_t name, int64_t count,
                    const void *values)
{
    const struct row *row = row_of(d, name);
    if (attribute_of(d, name).count)
        node_fatal("cuDNN: setting %s twice is not modelled", row->text);
    void *copy =
        memcpy(node_allocate(count, size_of(row->type)), values, count * size_of(row->type));
    d->attributes[d->count++] = (struct attribute){name, row->type, count, copy};
    for (int64_t i = 0; row->type == CUDNN_TYPE_BACKEND_DESCRIPTOR && i < count; i++)
        descriptor_hold(((struct descriptor **)copy)[i]);
}

struct descriptor *descriptor_new(cudnnBackendDescriptorType_t type)
{
    struct descriptor *d = node_allocate(1, sizeof *d);
    d->type = type;
    return descriptor_hold(d);
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type,
                                           cudnnBackendDescriptor_t *made)
{
    *made = descriptor_new(type);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t d)
{
    descriptor_drop(d);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count,
                                       const void *values)
{
    struct descriptor *d = descriptor;
    const struct row *row = row_of(d, name);
    if (d->finalised || row->use == RESULT || type != row->type || count < 1 || !values)
        return refuse(CUDNN_STATUS_BAD_PARAM, "%s cannot be set so", row->text);
    for (int64_t i = 0; type == CUDNN_TYPE_BACKEND_DESCRIPTOR && i < count; i++) {
        const struct descriptor *linked = ((struct descriptor *const *)values)[i];
        if (!linked || !linked->finalised)
            return refuse(CUDNN_STATUS_BAD_PARAM, "%s is not finalised", row->text);
    }
    descriptor_put(d, name, count, values);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor)
{
    struct descriptor *d = descriptor;
    for (const struct row *row = rows; row < end; row++)
        if (row->owner == d->type && row->use == REQUIRED && !attribute_of(d, row->name).count)
            return refuse(CUDNN_STATUS_BAD_PARAM, "%s is not set", row->text);
    cudnnStatus_t status = add_results(d);
    d->finalised = status == CUDNN_STATUS_SUCCESS;
    return status;
}

/* A descriptor is given by filling one that the caller has created. */
static cudnnStatus_t fill(struct descriptor *to, const struct descriptor *from)
{
    if (!to || to->type != from->type || to->count)
        return refuse(CUDNN_STATUS_BAD_PARAM, "a result needs a new descriptor of its type");
    for (const struct attribute *a = from->attributes; a < from->attributes + from->count; a++)
        descriptor_put(to, a->name, a->count, a->values);
    to->finalised = true;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t most,
                                       int64_t *count, void *values)
{
    const struct descriptor *d = descriptor;
    const struct row *row = row_of(d, name);
    if (!d->finalised || type != row->type)
        return refuse(CUDNN_STATUS_BAD_PARAM, "%s cannot be read so", row->text);
    struct attribute a = attribute_of(d, name);
    cudnnStatus_t status = CUDNN_STATUS_SUCCESS;
    for (int64_t i = 0; !status && i < a.count && i < most; i++) {
        if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR)
            status = fill(((struct descriptor **)values)[i], ((struct descriptor **)a.values)[i]);
        else
            memcpy((char *)values + i * size_of(type), (char *)a.values + i * size_of(type),
                   size_of(type));
    }
    if (count)
        *count = a.count;
    return status;
}

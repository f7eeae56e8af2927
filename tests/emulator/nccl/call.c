#include "call.h"

#include "elements.h"

const char *call_name(enum call_kind kind)
{
    static const char *const names[] = {
        [SEND] = "ncclSend",
        [RECEIVE] = "ncclRecv",
        [ALL_REDUCE] = "ncclAllReduce",
        [ALL_GATHER] = "ncclAllGather",
        [REDUCE_SCATTER] = "ncclReduceScatter",
        [BROADCAST] = "ncclBroadcast",
        [REDUCE] = "ncclReduce",
    };
    return names[kind];
}

bool call_is_collective(enum call_kind kind)
{
    return kind != SEND && kind != RECEIVE;
}

bool call_reduces(enum call_kind kind)
{
    return kind == ALL_REDUCE || kind == REDUCE_SCATTER || kind == REDUCE;
}

size_t call_block_bytes(const struct call *call)
{
    return call->signature.count * type_size(call->signature.type);
}

size_t call_input_bytes(const struct call *call)
{
    enum call_kind kind = call->signature.kind;
    if (kind == RECEIVE || (kind == BROADCAST && call->comm->rank != call->signature.root))
        return 0;
    return call_block_bytes(call) * (kind == REDUCE_SCATTER ? call->comm->size : 1);
}

size_t call_output_bytes(const struct call *call)
{
    enum call_kind kind = call->signature.kind;
    if (kind == SEND || (kind == REDUCE && call->comm->rank != call->signature.root))
        return 0;
    return call_block_bytes(call) * (kind == ALL_GATHER ? call->comm->size : 1);
}

#define REFUSE_CALL(call, format, ...)                                                             \
    REFUSE(ncclInvalidArgument, "%s on rank %d: " format, call_name((call)->signature.kind),       \
           (call)->comm->rank, ##__VA_ARGS__)

static ncclResult_t check_signature(const struct call *call)
{
    const struct signature *signature = &call->signature;
    if (signature->root < 0 || signature->root >= call->comm->size)
        return REFUSE_CALL(call, "there is no rank %d", signature->root);
    if (!type_size(signature->type))
        return REFUSE_CALL(call, "there is no type %d", signature->type);
    if (type_is_fp8(signature->type))
        require_version(22400, "fp8");
    if (signature->count > SIZE_MAX / sizeof(double) / call->comm->size)
        return REFUSE_CALL(call, "a count of %zu is impossible", signature->count);
    if (call_reduces(signature->kind) && type_is_fp8(signature->type) &&
        node_get()->architecture < 90)
        return REFUSE_CALL(call, "reducing fp8 needs sm_90");
    return ncclSuccess;
}

static ncclResult_t check_buffer(const struct call *call, const char *role, const void *buffer,
                                 size_t bytes)
{
    if (bytes == 0)
        return ncclSuccess;
    if (!emulator_memory(call->comm->gpu, buffer, 1))
        return REFUSE_CALL(call, "the %s buffer is not memory of GPU %d", role, call->comm->gpu);
    if (!emulator_memory(call->comm->gpu, buffer, bytes))
        return REFUSE_CALL(call, "the %s buffer is shorter than %zu bytes", role, bytes);
    if ((uintptr_t)buffer % type_size(call->signature.type))
        return REFUSE_CALL(call, "the %s buffer is not aligned for its type", role);
    return ncclSuccess;
}

static bool overlap(const char *x, size_t x_bytes, const char *y, size_t y_bytes)
{
    return x_bytes > 0 && y_bytes > 0 && (uintptr_t)x < (uintptr_t)y + y_bytes &&
           (uintptr_t)y < (uintptr_t)x + x_bytes;
}

static bool is_in_place(const struct call *call)
{
    size_t own_block = call->comm->rank * call_block_bytes(call);
    if (call->signature.kind == ALL_GATHER)
        return call->input == call->output + own_block;
    if (call->signature.kind == REDUCE_SCATTER)
        return call->output == call->input + own_block;
    return call->input == call->output;
}

ncclResult_t call_check(const struct call *call)
{
    ncclResult_t result = check_signature(call);
    if (result)
        return result;
    size_t input_bytes = call_input_bytes(call), output_bytes = call_output_bytes(call);
    result = check_buffer(call, "send", call->input, input_bytes);
    if (!result)
        result = check_buffer(call, "receive", call->output, output_bytes);
    if (!result && overlap(call->input, input_bytes, call->output, output_bytes) &&
        !is_in_place(call))
        return REFUSE_CALL(call, "the buffers overlap, and not as an in-place call's do");
    return result;
}

static bool spoils(const struct call *writer, const struct call *other)
{
    size_t bytes = call_output_bytes(writer);
    bool copy_to_itself = writer->signature.kind == RECEIVE && other->signature.kind == SEND &&
                          writer->signature.root == writer->comm->rank &&
                          other->signature.root == other->comm->rank &&
                          writer->output == other->input;
    return overlap(writer->output, bytes, other->output, call_output_bytes(other)) ||
           (overlap(writer->output, bytes, other->input, call_input_bytes(other)) &&
            !copy_to_itself);
}

ncclResult_t call_check_pair(const struct call *first, const struct call *second)
{
    if (spoils(first, second) || spoils(second, first))
        return REFUSE_CALL(second, "a buffer overlaps one of %s in the same group",
                           call_name(first->signature.kind));
    return ncclSuccess;
}

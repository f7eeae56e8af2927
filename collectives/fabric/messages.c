#include "collectives/fabric/messages.h"

/* Wider elements are filled and compared sooner. */
static enum cm_dtype type_for(int64_t bytes)
{
    return bytes % cm_dtype_size(CM_FP32) ? CM_UINT8 : CM_FP32;
}

static struct cm_messages describe(const struct cm_case *c, int count, int64_t bytes, int tensor,
                                   int first)
{
    enum cm_dtype dtype = type_for(bytes);
    struct cm_pattern pattern =
        cm_pattern(c, dtype == CM_FP32 ? CM_UNIFORM : CM_NATURAL, dtype, tensor);
    pattern.offset = cm_product(first, bytes / cm_dtype_size(dtype));
    return (struct cm_messages){NULL, count, bytes, pattern};
}

static int64_t elements(int count, int64_t bytes)
{
    return cm_product(count, bytes / cm_dtype_size(type_for(bytes)));
}

struct cm_messages cm_outgoing(struct cm_case *c, const char *name, int count, int64_t bytes,
                               int tensor, int first)
{
    struct cm_messages messages = describe(c, count, bytes, tensor, first);
    messages.buffer = cm_input(c, name, type_for(bytes), elements(count, bytes), messages.pattern);
    return messages;
}

struct cm_messages cm_incoming(struct cm_case *c, const char *name, int count, int64_t bytes,
                               int tensor, int first)
{
    struct cm_messages messages = describe(c, count, bytes, tensor, first);
    messages.buffer = cm_output(c, name, type_for(bytes), elements(count, bytes));
    return messages;
}

struct cm_transfer cm_message(const struct cm_case *c, const struct cm_messages *messages,
                              int index, int peer)
{
    return (struct cm_transfer){messages->buffer->role == CM_INPUT ? CM_SEND : CM_RECEIVE, peer,
                                cm_at(c, messages->buffer, elements(index, messages->bytes)),
                                messages->bytes};
}

void cm_exchange(struct cm_case *c, const struct cm_transfer *transfers, int count)
{
    c->comm->impl->exchange(c->comm, c->stream, transfers, count, CM_FOREGROUND);
}

void cm_verify_messages(struct cm_case *c, const struct cm_messages *incoming)
{
    if (incoming->buffer)
        cm_expect(c, incoming->buffer, &(struct cm_expectation){1, {incoming->pattern}});
}

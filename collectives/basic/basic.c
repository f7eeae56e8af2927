#include "collectives/basic/basic.h"

#include <inttypes.h>

static const struct cm_comm_impl *comm_of(const struct cm_case *c)
{
    return (const struct cm_comm_impl *)c->impl;
}

static void read_call(struct cm_case *c, enum cm_collective collective)
{
    struct cm_basic *s = c->state;
    s->call =
        (struct cm_call){collective, cm_param(c, "dtype"), .in_place = cm_param(c, "in_place")};
    if (cm_collective_reduces(collective))
        s->call.op = cm_param(c, "op");
    if (cm_collective_has_root(collective))
        s->call.root = cm_param(c, "root") < 0 ? c->ranks - 1 : (int)cm_param(c, "root");
    s->options.registration = cm_param(c, "register");
    if (cm_collective_has_algorithms(collective)) {
        int64_t algorithm = cm_param(c, "nccl_algo"), protocol = cm_param(c, "nccl_proto");
        s->options.algorithm = algorithm ? cm_algorithm_names[algorithm] : NULL;
        s->options.protocol = protocol ? cm_protocol_names[protocol] : NULL;
    }
}

static bool is_possible(const struct cm_case *c, struct cm_error *why)
{
    const struct cm_basic *s = c->state;
    const struct cm_call *call = &s->call;
    const struct cm_comm_options *options = &s->options;
    if (call->root >= c->ranks)
        return cm_error_set(why, "root=%d is not one of the %d ranks", call->root, c->ranks);
    if (call->op == CM_AVG && !cm_dtype_is_integer(call->dtype) &&
        cm_average_factor(call->dtype, c->ranks) == 0)
        return cm_error_set(why, "an average multiplies by 1/%d, which is 0 in %s", c->ranks,
                            cm_element_names[call->dtype]);
    if (!comm_of(c)->allocator &&
        (options->algorithm || options->protocol || options->registration))
        return cm_error_set(why, "%s needs comm=nccl",
                            options->algorithm  ? "nccl_algo"
                            : options->protocol ? "nccl_proto"
                                                : "register");
    return !comm_of(c)->supports || comm_of(c)->supports(call, options, c->info, why);
}

bool cm_basic_plan_graph(struct cm_case *c)
{
    c->graph = cm_param(c, "graph");
    if (!c->graph || (c->info->backend == CM_CUDA && !comm_of(c)->blocks))
        return true;
    cm_skip(c, "graph needs comm=nccl");
    return false;
}

bool cm_basic_read(struct cm_case *c, enum cm_collective collective)
{
    struct cm_basic *s = c->state;
    struct cm_error why = {0};
    read_call(c, collective);
    if (!cm_choose_comm(c, &s->call) || !cm_basic_plan_graph(c))
        return false;
    if (!is_possible(c, &why)) {
        cm_skip(c, "%s", why.text);
        return false;
    }
    if (s->options.registration)
        c->allocator = comm_of(c)->allocator;
    c->changes_inputs =
        s->call.in_place && (cm_collective_reduces(collective) || collective == CM_ALL_TO_ALL);
    return true;
}

void cm_basic_set_work(struct cm_case *c, double size_bytes, int64_t count, double bus_factor)
{
    c->work = (struct cm_work){0, size_bytes, .bus_factor = bus_factor};
    cm_metric(c, "size_bytes", size_bytes);
    cm_metric(c, "count", (double)count);
}

static bool divide(struct cm_case *c, int shares, double bus_factor)
{
    struct cm_call *call = &((struct cm_basic *)c->state)->call;
    int element = cm_dtype_size(call->dtype), unit = shares > 1 ? 16 : element;
    call->count = cm_param(c, "size") / shares / unit * (unit / element);
    if (call->count == 0) {
        cm_skip(c, "size %" PRId64 " rounds down to nothing; the least is %" PRId64,
                cm_param(c, "size"), (int64_t)unit * shares);
        return false;
    }
    cm_basic_set_work(c, (double)call->count * shares * element, call->count, bus_factor);
    return true;
}

bool cm_basic_plan(struct cm_case *c, enum cm_collective collective, int shares, double bus_factor)
{
    return cm_basic_read(c, collective) && divide(c, shares, bus_factor);
}

/* The smaller side is this rank's share of the larger. */
static void declare_in_place(struct cm_case *c, int64_t sent, int64_t received)
{
    struct cm_basic *s = c->state;
    bool to_front = s->call.collective == CM_REDUCE_SCATTER && comm_of(c)->reduces_to_front;
    s->send.first = sent < received ? c->rank * sent : 0;
    s->receive.first = received < sent && !to_front ? c->rank * received : 0;
    s->send.buffer = s->receive.buffer =
        cm_output(c, "buffer", s->call.dtype, sent > received ? sent : received);
    cm_give(s->send.buffer, s->send.first, s->send.count, s->send.pattern);
}

static void declare(struct cm_case *c, int64_t sent, int64_t received)
{
    struct cm_basic *s = c->state;
    if (s->call.in_place && sent && received) {
        declare_in_place(c, sent, received);
        return;
    }
    if (sent)
        s->send.buffer = cm_input(c, "send", s->call.dtype, sent, s->send.pattern);
    if (received)
        s->receive.buffer = cm_output(c, "receive", s->call.dtype, received);
    /* NCCL looks up even a pointer that it does not follow. */
    s->send.buffer = sent ? s->send.buffer : s->receive.buffer;
    s->receive.buffer = received ? s->receive.buffer : s->send.buffer;
}

void cm_basic_declare_sides(struct cm_case *c)
{
    const struct cm_basic *s = c->state;
    declare(c, s->send.count, s->receive.count);
}

void cm_basic_declare(struct cm_case *c, struct cm_pattern sent, struct cm_pattern expected)
{
    struct cm_basic *s = c->state;
    s->send = (struct cm_basic_side){cm_send_count(&s->call, c->rank, c->ranks), sent};
    s->receive = (struct cm_basic_side){cm_receive_count(&s->call, c->rank, c->ranks), expected};
    /* Windows must be alike on all ranks, so then each has the root's buffers. */
    int like = s->options.registration == CM_SYMMETRIC ? s->call.root : c->rank;
    declare(c, cm_send_count(&s->call, like, c->ranks), cm_receive_count(&s->call, like, c->ranks));
}

struct cm_pattern cm_basic_data(const struct cm_case *c, int tensor, int64_t offset)
{
    enum cm_dtype dtype = ((const struct cm_basic *)c->state)->call.dtype;
    struct cm_pattern pattern =
        cm_pattern(c, cm_dtype_is_integer(dtype) ? CM_NATURAL : CM_UNIFORM, dtype, tensor);
    pattern.offset = offset;
    if (dtype == CM_FP8_E4M3)
        pattern.scale = 256; /* Its least normal number is 2^-6. */
    return pattern;
}

struct cm_pattern cm_basic_operand(const struct cm_case *c)
{
    const struct cm_call *call = &((const struct cm_basic *)c->state)->call;
    struct cm_pattern pattern = cm_pattern(c, CM_OPERAND, call->dtype, 0);
    pattern.reduction = (struct cm_reduction){call->op, call->dtype, c->rank, c->ranks};
    return pattern;
}

struct cm_pattern cm_basic_reduced(const struct cm_case *c, int64_t offset)
{
    struct cm_pattern pattern = cm_basic_operand(c);
    pattern.kind = CM_REDUCED;
    pattern.offset = offset;
    if (pattern.reduction.op == CM_AVG && !cm_dtype_is_integer(pattern.reduction.dtype))
        pattern.scale = cm_average_factor(pattern.reduction.dtype, c->ranks);
    return pattern;
}

struct cm_call cm_basic_call(const struct cm_case *c)
{
    const struct cm_basic *s = c->state;
    struct cm_call call = s->call;
    call.send = cm_at(c, s->send.buffer, s->send.first);
    call.receive = cm_at(c, s->receive.buffer, s->receive.first);
    return call;
}

static void restore(void *object)
{
    struct cm_comm *comm = object;
    comm->impl->restore(comm);
}

static void add_region(struct cm_comm_options *options, const struct cm_buffer *buffer)
{
    options->regions[options->region_count].memory = buffer->memory;
    options->regions[options->region_count++].bytes = cm_buffer_extent(buffer);
}

void cm_basic_setup(struct cm_case *c)
{
    struct cm_basic *s = c->state;
    const struct cm_comm_impl *impl = c->comm->impl;
    struct cm_call call = cm_basic_call(c);
    struct cm_error why = {0};
    add_region(&s->options, s->send.buffer);
    if (s->receive.buffer != s->send.buffer)
        add_region(&s->options, s->receive.buffer);
    /* NCCL connects on first use, which is better done outside a capture. A choice has a trial. */
    if (c->graph && !s->options.algorithm && !s->options.protocol)
        c->workload->enqueue(c);
    if (impl->restore)
        cm_defer(c, restore, c->comm);
    if (impl->configure && !impl->configure(c->comm, c->stream, &call, &s->options, &why))
        cm_skip(c, "%s", why.text);
}

void cm_basic_enqueue(struct cm_case *c)
{
    struct cm_call call = cm_basic_call(c);
    c->comm->impl->collective(c->comm, c->stream, &call);
}

void cm_basic_verify(struct cm_case *c)
{
    const struct cm_basic_side *side = &((const struct cm_basic *)c->state)->receive;
    if (side->count)
        cm_expect_part(c, side->buffer, side->first, side->count,
                       &(struct cm_expectation){1, {side->pattern}});
}

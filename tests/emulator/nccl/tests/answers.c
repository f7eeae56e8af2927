/* Correct uses of NCCL, with their answers checked. */
#include "harness.h"

#include "tests/emulator/cublaslt/tests/exact.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* In the order of ncclDataType_t. Integers have no exponent. */
static const struct format {
    int size;
    bool has_sign;
    int exponent_bits;
} formats[] = {
    {1, true},    {1, false},   {4, true},     {4, false},   {8, true},    {8, false},
    {2, true, 5}, {4, true, 8}, {8, true, 11}, {2, true, 8}, {1, true, 4}, {1, true, 5},
};

static void encode(char *array, int index, const struct format *format, double value)
{
    int fraction_bits = 8 * format->size - 1 - format->exponent_bits;
    uint64_t bits = format->exponent_bits
                        ? encode_exactly(value, format->exponent_bits, fraction_bits)
                        : (uint64_t)(int64_t)value;
    memcpy(array + index * format->size, &bits, format->size);
}

/* Every reduction of these, over one, two or four ranks, is exact in every type. */
static double small_value(const struct format *format, int rank, int index)
{
    unsigned bits = scramble(rank, index);
    return (bits & 1 ? 2 : 1) * (format->has_sign && bits & 2 ? -1 : 1);
}

static double reduced_value(const struct format *format, ncclRedOp_t reduction, int size, int index)
{
    double sum = 0, product = 1, maximum = -2, minimum = 2;
    for (int rank = 0; rank < size; rank++) {
        double value = small_value(format, rank, index);
        sum += value;
        product *= value;
        maximum = fmax(maximum, value);
        minimum = fmin(minimum, value);
    }
    return (double[]){sum, product, maximum, minimum, sum / size}[reduction];
}

static void play_types(struct player *p)
{
    enum { ELEMENTS = COUNT / 2 };
    char input[ELEMENTS * 8], expected[sizeof input], found[sizeof input];
    for (int type = 0; type < ncclNumTypes; type++)
        for (int reduction = 0; reduction < ncclNumOps; reduction++) {
            const struct format *format = &formats[type];
            for (int i = 0; i < ELEMENTS; i++) {
                encode(input, i, format, small_value(format, p->rank, i));
                encode(expected, i, format, reduced_value(format, reduction, p->size, i));
            }
            size_t bytes = ELEMENTS * format->size;
            OK(cudaMemcpyAsync(p->input, input, bytes, cudaMemcpyHostToDevice, p->stream));
            OK(ncclAllReduce(p->input, p->output, ELEMENTS, type, reduction, p->comm, p->stream));
            OK(cudaMemcpyAsync(found, p->output, bytes, cudaMemcpyDeviceToHost, p->stream));
            OK(cudaStreamSynchronize(p->stream));
            if (memcmp(found, expected, bytes))
                fail("wrong answer for this type", type);
        }
}

/* Fresh buffers of `size` blocks, one buffer if in place. They are left to the process's exit. */
static void renew(struct player *p, size_t count, bool in_place)
{
    p->input = device_ints(p->rank, count * p->size);
    p->output = in_place ? p->input : device_ints(p->size, count * p->size);
}

static void play_each_collective(struct player *p, size_t count, bool in_place)
{
    unsigned all = (1U << p->size) - 1;
    int root = p->size - 1;
    size_t own = p->rank * count;

    renew(p, count, in_place);
    OK(ncclAllReduce(p->input, p->output, count, ncclInt, ncclSum, p->comm, p->stream));
    expect_sum(p, p->output, count, 0, all);

    renew(p, count, in_place);
    OK(ncclAllGather(p->input + own, p->output, count, ncclInt, p->comm, p->stream));
    for (int rank = 0; rank < p->size; rank++)
        expect_sum(p, p->output + rank * count, count, rank * count, 1U << rank);

    renew(p, count, in_place);
    OK(ncclReduceScatter(p->input, p->output + own, count, ncclInt, ncclSum, p->comm, p->stream));
    expect_sum(p, p->output + own, count, own, all);

    renew(p, count, in_place);
    OK(ncclBroadcast(p->rank == root ? p->input : NULL, p->output, count, ncclInt, root, p->comm,
                     p->stream));
    expect_sum(p, p->output, count, 0, 1U << root);

    renew(p, count, in_place);
    OK(ncclReduce(p->input, p->rank == root ? p->output : NULL, count, ncclInt, ncclSum, root,
                  p->comm, p->stream));
    expect_sum(p, p->rank == root ? p->output : p->input, count, 0,
               p->rank == root ? all : 1U << p->rank);
}

static void play_collectives(struct player *p)
{
    /* The last two are exactly one chunk of the transport, and a little over two. */
    static const size_t counts[] = {1, 65536, 131075};
    for (int i = 0; i < (p->size > 4 ? 1 : 3); i++) {
        play_each_collective(p, counts[i], false);
        play_each_collective(p, counts[i], true);
    }
    OK(ncclAllReduce(NULL, NULL, 0, ncclInt, ncclSum, p->comm, p->stream));
}

/* Two messages for each pair, this rank and itself included, in nested groups on two streams. */
static void play_all_to_all(struct player *p)
{
    OK(ncclGroupStart());
    for (int peer = 0; peer < p->size; peer++) {
        int *from = p->input + peer * COUNT, *to = p->output + peer * COUNT;
        OK(ncclGroupStart());
        OK(ncclRecv(to, 1, ncclInt, peer, p->comm, p->other_stream));
        OK(ncclRecv(to + 1, COUNT - 1, ncclInt, peer, p->comm, p->other_stream));
        OK(ncclGroupEnd());
        OK(ncclSend(from, 1, ncclInt, peer, p->comm, p->stream));
        OK(ncclSend(from + 1, COUNT - 1, ncclInt, peer, p->comm, p->stream));
    }
    OK(ncclGroupEnd());
    for (int peer = 0; peer < p->size; peer++)
        expect_sum(p, p->output + peer * COUNT, COUNT, p->rank * COUNT, 1U << peer);
}

/* Of five ranks: the last stays out, and the others form {2, 0} and {3, 1}. */
static void play_split(struct player *p)
{
    ncclComm_t child, grandchild;
    OK(ncclCommSplit(p->comm, p->rank == 4 ? NCCL_SPLIT_NOCOLOR : p->rank % 2, -p->rank, &child,
                     NULL));
    EXPECT((child == NULL) == (p->rank == 4));
    if (!child)
        return;
    OK(ncclCommSplit(child, 0, 0, &grandchild, NULL));
    int size, rank, device;
    OK(ncclCommCount(grandchild, &size));
    OK(ncclCommUserRank(grandchild, &rank));
    OK(ncclCommCuDevice(grandchild, &device));
    EXPECT(size == 2 && rank == (p->rank < 2) && device == p->rank);
    OK(all_reduce(p, grandchild));
    expect_sum(p, p->output, COUNT, 0, 5U << p->rank % 2);
    OK(ncclCommDestroy(grandchild));
    OK(ncclCommDestroy(child));
}

static void expect_progress(ncclComm_t comm)
{
    ncclResult_t state;
    OK(ncclCommGetAsyncError(comm, &state));
    EXPECT(state == ncclInProgress);
    OK(settle(comm));
}

static void play_non_blocking(struct player *p)
{
    ncclComm_t child;
    OK(ncclCommSplit(p->comm, 0, 0, &child, NULL));
    EXPECT(child == NULL);
    /* One rank's split needs no polling by another. */
    if (p->rank == 0)
        barrier();
    expect_progress(p->comm);
    if (p->rank != 0)
        barrier();

    EXPECT(all_reduce(p, child) == ncclInProgress);
    expect_progress(child);
    expect_all_reduced(p);

    OK(ncclGroupStart());
    OK(all_reduce(p, child));
    EXPECT(ncclGroupEnd() == ncclInProgress);
    expect_progress(child);

    EXPECT(ncclCommFinalize(child) == ncclInProgress);
    expect_progress(child);
    OK(ncclCommDestroy(child));
}

static void play_graph(struct player *p)
{
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    int *gathered = device_ints(0, COUNT * p->size);
    OK(cudaStreamBeginCapture(p->stream, cudaStreamCaptureModeThreadLocal));
    OK(all_reduce(p, p->comm));
    OK(ncclAllGather(p->output, gathered, COUNT, ncclInt, p->comm, p->stream));
    OK(cudaStreamEndCapture(p->stream, &graph));
    OK(cudaGraphInstantiate(&executable, graph, 0));
    for (int launch = 0; launch < 3; launch++) {
        OK(cudaMemsetAsync(p->output, 0, COUNT * sizeof(int), p->stream));
        OK(cudaMemsetAsync(gathered, 0, COUNT * p->size * sizeof(int), p->stream));
        OK(cudaGraphLaunch(executable, p->stream));
        expect_sum(p, gathered + COUNT, COUNT, 0, (1U << p->size) - 1);
        OK(all_reduce(p, p->comm));
    }
    OK(cudaGraphLaunch(executable, p->stream));
    OK(cudaGraphDestroy(graph));
    if (!p->wrong)
        OK(cudaGraphExecDestroy(executable));
}

/* Rank 0 waits on the host for ranks that wait for its stream. */
static void play_host_wait(struct player *p)
{
    OK(all_reduce(p, p->comm));
    if (p->rank == 0)
        barrier();
    expect_all_reduced(p);
    if (p->rank != 0)
        barrier();
}

static void play_polling(struct player *p)
{
    cudaEvent_t event;
    OK(cudaEventCreate(&event));
    OK(all_reduce(p, p->comm));
    OK(cudaEventRecord(event, p->stream));
    while (cudaEventQuery(event) == cudaErrorNotReady)
        usleep(100);
    expect_all_reduced(p);
}

/* A pipeline whose stages wait for one another in a chain, behind a slow first stage. */
static void play_pipeline(struct player *p)
{
    for (int step = 0; step < 20; step++) {
        if (p->rank == 0 && step == 0)
            usleep(300000);
        if (p->rank > 0)
            OK(ncclRecv(p->input, COUNT, ncclInt, p->rank - 1, p->comm, p->stream));
        if (p->rank + 1 < p->size)
            OK(ncclSend(p->input, COUNT, ncclInt, p->rank + 1, p->comm, p->other_stream));
    }
    expect_sum(p, p->input, COUNT, 0, 1);
}

static void play_two_gpus_in_one_thread(struct player *p)
{
    ncclComm_t comms[2];
    int *buffers[2];
    OK(ncclCommInitAll(comms, 2, NULL));
    for (int i = 1; i >= 0; i--) {
        OK(cudaSetDevice(i));
        buffers[i] = device_ints(i, COUNT);
    }
    OK(ncclGroupStart());
    for (int i = 0; i < 2; i++)
        OK(ncclAllReduce(buffers[i], buffers[i], COUNT, ncclInt, ncclSum, comms[i],
                         i ? NULL : p->stream));
    OK(ncclGroupEnd());
    expect_sum(p, buffers[0], COUNT, 0, 3);
    for (int i = 0; i < 2; i++)
        OK(ncclCommDestroy(comms[i]));
}

/* For the hang-collective fault: the call stays on the stream until the communicator is aborted. */
static void play_abort(struct player *p)
{
    OK(all_reduce(p, p->comm));
    for (int poll = 0; poll < 200; poll++) {
        EXPECT(cudaStreamQuery(p->stream) == cudaErrorNotReady);
        OK(settle(p->comm));
        barrier();
        usleep(1000);
    }
    OK(ncclCommAbort(p->comm));
    p->comm = NULL;
    OK(cudaStreamSynchronize(p->stream));
}

const struct scenario answers[] = {
    {"types", play_types},
    {"collectives", play_collectives},
    {"all-to-all", play_all_to_all},
    {"split", play_split},
    {"non-blocking", play_non_blocking, NON_BLOCKING},
    {"graph", play_graph},
    {"host-wait", play_host_wait},
    {"polling", play_polling},
    {"pipeline", play_pipeline},
    {"two-gpus-in-one-thread", play_two_gpus_in_one_thread, NO_COMMUNICATOR},
    {"abort", play_abort},
    {0},
};

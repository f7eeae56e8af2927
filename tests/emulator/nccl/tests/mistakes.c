/* Scenarios that are correct unless the player is told to be wrong. */
#include "harness.h"

#include <cublasLt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool errs(const struct player *p)
{
    return p->wrong && p->rank == 1;
}

static void play_count(struct player *p)
{
    OK(ncclAllReduce(p->input, p->output, COUNT - errs(p), ncclInt, ncclSum, p->comm, p->stream));
}

static void play_type(struct player *p)
{
    ncclDataType_t type = errs(p) ? ncclFloat : ncclInt;
    OK(ncclAllGather(p->input, p->output, COUNT, type, p->comm, p->stream));
}

static void play_reduction(struct player *p)
{
    ncclRedOp_t reduction = errs(p) ? ncclMax : ncclSum;
    OK(ncclAllReduce(p->input, p->output, COUNT, ncclInt, reduction, p->comm, p->stream));
}

static void play_root(struct player *p)
{
    OK(ncclBroadcast(p->input, p->output, COUNT, ncclInt, errs(p), p->comm, p->stream));
}

static void play_collective(struct player *p)
{
    OK((errs(p) ? ncclReduceScatter : ncclAllReduce)(p->input, p->output, COUNT, ncclInt, ncclSum,
                                                     p->comm, p->stream));
}

static void play_send_count(struct player *p)
{
    if (p->rank == 0)
        OK(ncclSend(p->input, COUNT, ncclInt, 1, p->comm, p->stream));
    else
        OK(ncclRecv(p->output, COUNT + errs(p), ncclInt, 0, p->comm, p->stream));
}

static void play_capture(struct player *p)
{
    if (errs(p)) {
        OK(all_reduce(p, p->comm));
        return;
    }
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    OK(cudaStreamBeginCapture(p->stream, cudaStreamCaptureModeThreadLocal));
    OK(all_reduce(p, p->comm));
    OK(cudaStreamEndCapture(p->stream, &graph));
    OK(cudaGraphInstantiate(&executable, graph, 0));
    OK(cudaGraphLaunch(executable, p->stream));
    OK(cudaGraphExecDestroy(executable));
    OK(cudaGraphDestroy(graph));
}

static void shift_ring(struct player *p, int *output, bool grouped)
{
    int before = (p->rank + p->size - 1) % p->size;
    if (grouped)
        OK(ncclGroupStart());
    OK(ncclSend(p->input, COUNT, ncclInt, (p->rank + 1) % p->size, p->comm, p->stream));
    OK(ncclRecv(output, COUNT, ncclInt, before, p->comm, p->stream));
    if (grouped)
        OK(ncclGroupEnd());
    expect_sum(p, output, COUNT, 0, 1U << before);
}

static void play_ring(struct player *p)
{
    shift_ring(p, p->output, !p->wrong);
}

static void play_ring_buffer(struct player *p)
{
    shift_ring(p, errs(p) ? p->input : p->output, true);
}

/* Three ranks and a communicator for each pair: no single one shows the cycle. */
static void play_order(struct player *p)
{
    ncclComm_t without[3];
    for (int absent = 0; absent < 3; absent++)
        OK(ncclCommSplit(p->comm, p->rank == absent ? NCCL_SPLIT_NOCOLOR : 0, 0, &without[absent],
                         NULL));
    cudaStream_t streams[] = {p->stream, p->other_stream};
    for (int i = 0, used = 0; i < 3; i++) {
        int absent = errs(p) ? 2 - i : i;
        if (without[absent])
            OK(ncclAllReduce(p->input, p->output + absent * COUNT, COUNT, ncclInt, ncclSum,
                             without[absent], streams[used++ % 2]));
    }
    OK(cudaDeviceSynchronize());
    for (int absent = 0; absent < 3; absent++) {
        if (without[absent])
            expect_sum(p, p->output + absent * COUNT, COUNT, 0, 7 ^ 1U << absent);
        OK(ncclCommDestroy(without[absent]));
    }
}

static void play_stream_wait(struct player *p)
{
    int *source = p->input;
    p->input = device_ints(p->size, COUNT);
    cudaEvent_t copied;
    OK(cudaEventCreate(&copied));
    OK(cudaMemcpyAsync(p->input, source, COUNT * sizeof(int), cudaMemcpyDeviceToDevice,
                       p->other_stream));
    OK(cudaEventRecord(copied, p->other_stream));
    if (!errs(p))
        OK(cudaStreamWaitEvent(p->stream, copied, 0));
    OK(all_reduce(p, p->comm));
    expect_all_reduced(p);
}

static void name_own_host(const struct player *p)
{
    char host[32];
    snprintf(host, sizeof host, "host%d", p->rank);
    setenv("NCCL_HOSTID", host, 1);
}

static void play_shared_gpu(struct player *p)
{
    if (!p->wrong)
        name_own_host(p);
    OK(ncclCommInitRank(&p->comm, p->size, share_new_id(p), p->rank));
    OK(all_reduce(p, p->comm));
    expect_all_reduced(p);
}

static void play_lost_peer(struct player *p)
{
    name_own_host(p);
    OK(ncclCommInitRank(&p->comm, p->size, share_new_id(p), p->rank));
    if (errs(p))
        _exit(0);
    OK(all_reduce(p, p->comm));
    while (cudaStreamQuery(p->stream) == cudaErrorNotReady) {
        OK(settle(p->comm));
        usleep(100);
    }
}

static void play_early_event(struct player *p)
{
    cudaEvent_t event;
    OK(cudaEventCreate(&event));
    EXPECT(all_reduce(p, p->comm) == ncclInProgress);
    if (!errs(p))
        OK(settle(p->comm));
    OK(cudaEventRecord(event, p->stream));
}

static void play_early_matmul(struct player *p)
{
    static const float one = 1;
    cublasLtHandle_t handle;
    cublasLtMatmulDescOpaque_t operation;
    cublasLtMatrixLayoutOpaque_t layout;
    OK(cublasLtCreate(&handle));
    OK(cublasLtMatmulDescInit(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    OK(cublasLtMatrixLayoutInit(&layout, CUDA_R_32F, 1, 1, 1));
    EXPECT(all_reduce(p, p->comm) == ncclInProgress);
    if (!errs(p))
        OK(settle(p->comm));
    OK(cublasLtMatmul(handle, &operation, &one, p->output, &layout, p->output, &layout, &one,
                      p->input, &layout, p->input, &layout, NULL, NULL, 0, p->stream));
}

static void play_early_call(struct player *p)
{
    EXPECT(all_reduce(p, p->comm) == ncclInProgress);
    if (!errs(p))
        OK(settle(p->comm));
    ncclResult_t result = all_reduce(p, p->comm);
    OK(result == ncclInProgress ? settle(p->comm) : result);
}

static void play_host_buffer(struct player *p)
{
    static int host[COUNT];
    if (errs(p))
        p->input = host;
    OK(all_reduce(p, p->comm));
}

static void play_short_buffer(struct player *p)
{
    OK(ncclAllGather(p->input, p->output + errs(p), COUNT, ncclInt, p->comm, p->stream));
}

static void play_overlap(struct player *p)
{
    int *own = p->output + (errs(p) ? 0 : p->rank * COUNT);
    OK(ncclAllGather(own, p->output, COUNT, ncclInt, p->comm, p->stream));
}

static void play_peer(struct player *p)
{
    OK(ncclReduce(p->input, p->output, COUNT, ncclInt, ncclSum, errs(p) ? p->size : 0, p->comm,
                  p->stream));
}

static void init_with(struct player *p, ncclConfig_t *config)
{
    OK(ncclCommInitRankConfig(&p->comm, p->size, share_new_id(p), p->rank, config));
}

static void play_config_initializer(struct player *p)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    if (p->wrong)
        memset(&config, 0, sizeof config);
    init_with(p, &config);
}

static void play_config_range(struct player *p)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.maxCTAs = p->wrong ? 0 : 1;
    init_with(p, &config);
}

static void play_used_id(struct player *p)
{
    ncclComm_t first;
    ncclUniqueId id = share_new_id(p);
    OK(ncclCommInitRank(&first, p->size, id, p->rank));
    OK(ncclCommDestroy(first));
    OK(ncclCommInitRank(&p->comm, p->size, p->wrong ? id : share_new_id(p), p->rank));
}

static void play_destroyed(struct player *p)
{
    if (p->wrong)
        OK(ncclCommDestroy(p->comm));
    OK(all_reduce(p, p->comm));
}

static void play_unmodelled(struct player *p)
{
#if NCCL_VERSION_CODE >= 22200
    if (p->wrong)
        OK(ncclGroupSimulateEnd(NULL));
#endif
    (void)p;
}

static void play_operator_type(struct player *p)
{
    ncclRedOp_t scaled;
    OK(ncclRedOpCreatePreMulSum(&scaled, &(int){1}, errs(p) ? ncclUint32 : ncclInt,
                                ncclScalarHostImmediate, p->comm));
    OK(ncclAllReduce(p->input, p->output, COUNT, ncclInt, scaled, p->comm, p->stream));
    OK(ncclRedOpDestroy(scaled, p->comm));
    expect_all_reduced(p);
}

static void play_algorithm(struct player *p)
{
    setenv("NCCL_ALGO", p->wrong ? "tree" : "ring", 1);
    OK(ncclCommInitRank(&p->comm, p->size, share_new_id(p), p->rank));
    OK(ncclAllGather(p->input, p->output, COUNT, ncclInt, p->comm, p->stream));
}

#if NCCL_VERSION_CODE >= 22803
static void play_half_registered(struct player *p)
{
    void *handles[2] = {NULL, NULL};
    OK(ncclCommRegister(p->comm, p->input, COUNT * sizeof(int), &handles[0]));
    if (!errs(p))
        OK(ncclCommRegister(p->comm, p->output, COUNT * sizeof(int), &handles[1]));
    OK(all_reduce(p, p->comm));
    expect_all_reduced(p);
    OK(ncclCommDeregister(p->comm, handles[0]));
    OK(ncclCommDeregister(p->comm, handles[1]));
}

static void use_window(struct player *p, bool foreign, int offset, bool deregister)
{
    void *memory;
    ncclWindow_t window;
    OK(ncclMemAlloc(&memory, 2 * COUNT * sizeof(int)));
    OK(ncclCommWindowRegister(p->comm, foreign ? p->input : memory, 2 * COUNT * sizeof(int),
                              &window, NCCL_WIN_COLL_SYMMETRIC));
    int *data = (int *)memory + offset;
    OK(ncclAllReduce(data, data, COUNT, ncclInt, ncclSum, p->comm, p->stream));
    OK(cudaStreamSynchronize(p->stream));
    if (deregister)
        OK(ncclCommWindowDeregister(p->comm, window));
    OK(ncclMemFree(memory));
}

static void play_window_memory(struct player *p)
{
    use_window(p, errs(p), 0, true);
}

static void play_window_offset(struct player *p)
{
    use_window(p, false, errs(p), true);
}

static void play_window_freed(struct player *p)
{
    use_window(p, false, 0, !errs(p));
}

static void play_all_to_all_in_place(struct player *p)
{
    OK(ncclAlltoAll(p->input, errs(p) ? p->input : p->output, COUNT, ncclInt, p->comm, p->stream));
}
#endif

static void swap_with_peer(struct player *p, bool grouped)
{
    if (grouped)
        OK(ncclGroupStart());
    OK(ncclSend(p->input, COUNT, ncclInt, !p->rank, p->comm, p->stream));
    OK(ncclRecv(p->output, COUNT, ncclInt, !p->rank, p->comm, p->stream));
    if (grouped)
        OK(ncclGroupEnd());
}

/* One group may meet two of its peer's, but not until they are connected. */
static void play_first_connection(struct player *p)
{
    if (!p->wrong)
        swap_with_peer(p, true);
    swap_with_peer(p, p->rank == 0);
    OK(cudaStreamSynchronize(p->stream));
}

static void capture_on_new_buffer(struct player *p)
{
    cudaGraph_t graph;
    int *buffer = device_ints(p->rank, COUNT);
    OK(cudaStreamBeginCapture(p->stream, cudaStreamCaptureModeThreadLocal));
    OK(ncclAllReduce(buffer, buffer, COUNT, ncclInt, ncclSum, p->comm, p->stream));
    OK(cudaStreamEndCapture(p->stream, &graph));
    OK(cudaGraphDestroy(graph));
    OK(cudaFree(buffer));
}

static void play_graph_buffer_freed(struct player *p)
{
    capture_on_new_buffer(p);
    for (int launch = p->wrong; launch < 11; launch++)
        OK(all_reduce(p, p->comm));
    capture_on_new_buffer(p);
}

const struct scenario mistakes[] = {
    {"count", play_count},
    {"type", play_type},
    {"reduction", play_reduction},
    {"root", play_root},
    {"collective", play_collective},
    {"send-count", play_send_count},
    {"capture", play_capture},
    {"ring", play_ring},
    {"ring-buffer", play_ring_buffer},
    {"first-connection", play_first_connection},
    {"order", play_order},
    {"stream-wait", play_stream_wait},
    {"shared-gpu", play_shared_gpu, NO_COMMUNICATOR},
    {"lost-peer", play_lost_peer, NO_COMMUNICATOR},
    {"early-event", play_early_event, NON_BLOCKING},
    {"early-matmul", play_early_matmul, NON_BLOCKING},
    {"early-call", play_early_call, NON_BLOCKING},
    {"host-buffer", play_host_buffer},
    {"short-buffer", play_short_buffer},
    {"overlap", play_overlap},
    {"peer", play_peer},
    {"config-initializer", play_config_initializer, NO_COMMUNICATOR},
    {"config-range", play_config_range, NO_COMMUNICATOR},
    {"used-id", play_used_id, NO_COMMUNICATOR},
    {"destroyed", play_destroyed},
    {"graph-buffer-freed", play_graph_buffer_freed},
    {"unmodelled", play_unmodelled},
    {"operator-type", play_operator_type},
    {"algorithm", play_algorithm, NO_COMMUNICATOR},
#if NCCL_VERSION_CODE >= 22803
    {"half-registered", play_half_registered},
    {"window-memory", play_window_memory},
    {"window-offset", play_window_offset},
    {"window-freed", play_window_freed},
    {"all-to-all-in-place", play_all_to_all_in_place},
#endif
    {0},
};

/* Uses of streams, graphs and devices. Most come with a mistake that can be switched on. */
#include "check.cuh"

#include <atomic>

__global__ void increment(int *to, const int *from)
{
    *to = *from + 1;
}

/* Two streams, an event and two zeroed cells. */
struct rig {
    cudaStream_t first, second;
    cudaEvent_t event;
    int *cells = device_array<int>(2);

    explicit rig(unsigned flags = cudaStreamNonBlocking)
    {
        CHECK(cudaStreamCreateWithFlags(&first, flags));
        CHECK(cudaStreamCreateWithFlags(&second, flags));
        CHECK(cudaEventCreate(&event));
        CHECK(cudaMemset(cells, 0, 2 * sizeof(int)));
        CHECK(cudaDeviceSynchronize());
    }
    void order(cudaStream_t earlier, cudaStream_t later)
    {
        CHECK(cudaEventRecord(event, earlier));
        CHECK(cudaStreamWaitEvent(later, event));
    }
    void produce_and_consume(cudaStream_t producer, cudaStream_t consumer, bool wait)
    {
        increment<<<1, 1, 0, producer>>>(cells, cells);
        if (wait)
            order(producer, consumer);
        increment<<<1, 1, 0, consumer>>>(cells + 1, cells);
    }
    int result()
    {
        int value;
        CHECK(cudaDeviceSynchronize());
        to_host(&value, cells + 1, 1);
        return value;
    }
};

static void stream_wait(bool broken)
{
    rig r;
    r.produce_and_consume(r.first, r.second, !broken);
    EXPECT(r.result() == 2);
}

static void legacy_stream(bool broken)
{
    rig r(broken ? cudaStreamNonBlocking : cudaStreamDefault);
    r.produce_and_consume(0, r.second, false);
    EXPECT(r.result() == 2);
}

static void polling(bool broken)
{
    rig r;
    int *pinned;
    CHECK(cudaMallocHost(&pinned, sizeof *pinned));
    increment<<<1, 1, 0, r.first>>>(pinned, r.cells);
    CHECK(cudaEventRecord(r.event, broken ? r.second : r.first));
    while (cudaEventQuery(r.event) == cudaErrorNotReady)
        continue;
    EXPECT(*pinned == 1);
}

static void host_function(bool)
{
    rig r;
    static std::atomic<int> outcome{-1};
    CHECK(cudaLaunchHostFunc(
        r.first, [](void *) { outcome = cudaDeviceSynchronize(); }, nullptr));
    while (outcome < 0)
        continue;
    EXPECT(outcome == cudaErrorNotPermitted);
}

static void host_access(bool broken)
{
    int *pinned;
    CHECK(cudaMallocHost(&pinned, sizeof *pinned));
    *(volatile int *)(broken ? device_array<int>(1) : pinned) = 1;
}

enum mistake {
    NONE,
    NO_EDGE,
    UNJOINED,
    ALLOCATES,
    SYNCHRONISES,
    QUERIES,
    LEGACY,
    CROSSES,
    ELSEWHERE
};

template <mistake Planted> static void graph(bool broken)
{
    mistake made = broken ? Planted : NONE;
    rig r(cudaStreamDefault);
    CHECK(cudaEventRecord(r.event, r.second));
    CHECK(cudaStreamBeginCapture(r.first, cudaStreamCaptureModeThreadLocal));
    if (made == CROSSES)
        CHECK(cudaStreamWaitEvent(r.first, r.event));
    r.order(r.first, r.second);
    r.produce_and_consume(r.first, r.second, made != NO_EDGE);
    if (made != UNJOINED)
        r.order(r.second, r.first);
    if (made == ALLOCATES)
        device_array<int>(1);
    if (made == SYNCHRONISES)
        cudaStreamSynchronize(r.first);
    if (made == QUERIES)
        CHECK(cudaEventQuery(r.event));
    if (made == LEGACY)
        CHECK(cudaMemset(r.cells, 0, 1));

    cudaGraph_t captured;
    cudaGraphExec_t instance;
    CHECK(cudaStreamEndCapture(made == ELSEWHERE ? r.second : r.first, &captured));
    CHECK(cudaGraphInstantiate(&instance, captured));
    CHECK(cudaGraphDestroy(captured));
    EXPECT(r.result() == 0);
    for (int launch = 0; launch < 3; launch++)
        CHECK(cudaGraphLaunch(instance, r.first));
    CHECK(cudaGraphExecDestroy(instance));
    EXPECT(r.result() == 4);
}

static void devices(bool)
{
    int count;
    CHECK(cudaGetDeviceCount(&count));
    for (int device = 0; device < count; device++) {
        cudaDeviceProp properties;
        char bus[16];
        CHECK(cudaGetDeviceProperties(&properties, device));
        CHECK(cudaDeviceGetPCIBusId(bus, sizeof bus, device));
        printf("GPU-");
        for (int i = 0; i < 4; i++)
            printf("%02x", (unsigned char)properties.uuid.bytes[i]);
        printf(" %s %s\n", bus, properties.name);
    }
}

/* More launches than the queue holds. */
static void device_time(bool)
{
    rig r;
    cudaEvent_t end;
    float milliseconds;
    CHECK(cudaEventCreate(&end));
    CHECK(cudaEventRecord(r.event, r.first));
    for (int launch = 0; launch < 1500; launch++)
        increment<<<1, 1, 0, r.first>>>(r.cells, r.cells);
    CHECK(cudaEventRecord(end, r.first));
    CHECK(cudaEventSynchronize(end));
    CHECK(cudaEventElapsedTime(&milliseconds, r.event, end));
    printf("%f\n", milliseconds);
}

int main(int argc, char **argv)
{
    const test_case cases[] = {
        {"stream-wait", stream_wait},
        {"legacy-stream", legacy_stream},
        {"polling", polling},
        {"host-function", host_function},
        {"host-access", host_access},
        {"graph-edge", graph<NO_EDGE>},
        {"graph-join", graph<UNJOINED>},
        {"graph-malloc", graph<ALLOCATES>},
        {"graph-sync", graph<SYNCHRONISES>},
        {"graph-query", graph<QUERIES>},
        {"graph-legacy", graph<LEGACY>},
        {"graph-cross", graph<CROSSES>},
        {"graph-end", graph<ELSEWHERE>},
        {"devices", devices},
        {"device-time", device_time},
    };
    return run_case(cases, argc, argv);
}

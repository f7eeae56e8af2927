/* Kernels for the checks of Hopper's asynchronous operations. The case names the mistake that
 * `broken` switches on. */
#include "check.cuh"

#include <cudaTypedefs.h>
#include <stdint.h>

#include <vector>

enum mistake {
    NONE,
    EARLY_READ,
    EARLY_REFILL,
    EARLY_RELEASE,
    EARLY_SUMS,
    EARLY_A,
    EARLY_REUSE,
    EARLY_EXIT,
    NO_PROXY_FENCE,
    NO_PRODUCT_FENCE,
    EARLY_PRODUCT_FENCE,
    NO_INIT_BARRIER,
    FEW_BYTES,
    MANY_BYTES,
    FEW_THREADS,
    TWO_ARRIVALS,
    MANY_REGISTERS,
    ODD_COLUMN,
    ODD_STRIDE,
};

#define PTX(text, ...) asm volatile(text ::__VA_ARGS__ : "memory")

/* A box is 8 rows of 8 words, without a swizzle. */
constexpr int side = 8, box_bytes = 4 * side * side, steps = 3;

__device__ uint32_t address_of(const void *shared)
{
    return __cvta_generic_to_shared(shared);
}

__device__ bool has_ended(uint32_t barrier, int parity)
{
    uint32_t ended;
    asm volatile("{.reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2;"
                 "selp.b32 %0, 1, 0, p;}"
                 : "=r"(ended)
                 : "r"(barrier), "r"(parity)
                 : "memory");
    return ended;
}

__device__ void wait_for(uint32_t barrier, int parity)
{
    while (!has_ended(barrier, parity))
        continue;
}

struct ring {
    uint32_t buffer, full, empty;
};

__device__ void produce(const CUtensorMap &input, ring at, mistake planted)
{
    for (int step = 0; step < steps; step++) {
        if (planted != EARLY_REFILL)
            wait_for(at.empty, ~step & 1);
        int bytes = planted == FEW_BYTES    ? box_bytes
                    : planted == MANY_BYTES ? 3 * box_bytes
                                            : 2 * box_bytes;
        PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;", "r"(at.full), "r"(bytes));
        for (int box = 0; box < 2; box++)
            PTX("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                " [%0], [%1, {%2, %3}], [%4];",
                "r"(at.buffer + box * box_bytes), "l"(&input), "r"(int(planted == ODD_COLUMN)),
                "r"(box * side), "r"(at.full));
    }
}

/* A is all ones, and B the second box, so each sum grows by 32 times the byte that fills it. */
template <mistake PLANTED> __device__ int consume(ring at, mistake planted)
{
    uint64_t b = (at.buffer + box_bytes) / 16 | box_bytes / 2 / 16 << 16;
    int sums[4] = {};
    uint32_t a = 0x01010101;
    for (int step = 0; step < steps; step++) {
        if (planted != EARLY_READ)
            wait_for(at.full, step & 1);
        if (planted != NO_PRODUCT_FENCE)
            PTX("wgmma.fence.sync.aligned;");
        if (PLANTED == EARLY_PRODUCT_FENCE)
            asm volatile("add.s32 %0, %0, 1;" : "+r"(sums[2]));
        asm volatile("wgmma.mma_async.sync.aligned.m64n8k32.s32.s8.s8 {%0, %1, %2, %3},"
                     "{%4, %4, %4, %4}, %5, 1; wgmma.commit_group.sync.aligned;"
                     : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3]), "+r"(a)
                     : "l"(b));
        if (PLANTED == EARLY_SUMS)
            asm volatile("add.s32 %0, %0, 1;" : "+r"(sums[2]));
        if (PLANTED == EARLY_A)
            asm volatile("add.s32 %0, %0, 1;" : "+r"(a));
        if (planted == EARLY_RELEASE)
            PTX("mbarrier.arrive.shared.b64 _, [%0];", "r"(at.empty));
        asm volatile("wgmma.wait_group.sync.aligned 0;" : "+r"(sums[0])::"memory");
        if (planted != EARLY_RELEASE)
            PTX("mbarrier.arrive.shared.b64 _, [%0];", "r"(at.empty));
    }
    return sums[0];
}

__device__ void write_out(const CUtensorMap &output, int *staging, int sum, mistake planted)
{
    staging[threadIdx.x / 2] = sum;
    if (planted != NO_PROXY_FENCE)
        PTX("fence.proxy.async;");
    if (threadIdx.x >= 32) {
        PTX("bar.arrive 1, %0;", "r"(planted == FEW_THREADS ? 64 : 128));
        if (planted == TWO_ARRIVALS)
            PTX("bar.arrive 1, 128;");
        return;
    }
    PTX("bar.sync 1, %0;", "r"(planted == FEW_THREADS ? 64 : 128));
    if (threadIdx.x)
        return;
    PTX("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {0, 0}], [%1];"
        "cp.async.bulk.commit_group;",
        "l"(&output), "r"(address_of(staging)));
    if (planted == EARLY_REUSE)
        *(volatile int *)staging = 0;
    if (planted != EARLY_EXIT)
        PTX("cp.async.bulk.wait_group.read 0;");
}

__global__ void __launch_bounds__(256, 2)
    pipeline(__grid_constant__ const CUtensorMap input, __grid_constant__ const CUtensorMap output,
             mistake planted)
{
    alignas(128) __shared__ int buffer[2 * side * side], staging[side * side];
    __shared__ uint64_t barriers[2];
    ring at = {address_of(buffer), address_of(&barriers[0]), address_of(&barriers[1])};
    if (threadIdx.x == 0)
        PTX("mbarrier.init.shared.b64 [%0], 1; mbarrier.init.shared.b64 [%1], 128;", "r"(at.full),
            "r"(at.empty));
    if (planted != NO_INIT_BARRIER)
        __syncthreads();
    if (threadIdx.x >= 128) {
        PTX("setmaxnreg.dec.sync.aligned.u32 40;");
        if (threadIdx.x == 128)
            produce(input, at, planted);
        return;
    }
    PTX("setmaxnreg.inc.sync.aligned.u32 216;");
    if (planted == MANY_REGISTERS)
        PTX("setmaxnreg.inc.sync.aligned.u32 224;");
    int sum = planted == EARLY_SUMS            ? consume<EARLY_SUMS>(at, planted)
              : planted == EARLY_A             ? consume<EARLY_A>(at, planted)
              : planted == EARLY_PRODUCT_FENCE ? consume<EARLY_PRODUCT_FENCE>(at, planted)
                                               : consume<NONE>(at, planted);
    write_out(output, staging, sum, planted);
}

static CUtensorMap map_of(int *words, cuuint64_t rows, cuuint64_t row_bytes)
{
    void *encode;
    CHECK(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &encode, 12000, 0, NULL));
    CUtensorMap map;
    const cuuint64_t sizes[] = {side, rows};
    const cuuint32_t box[] = {side, side}, ones[] = {1, 1};
    CUresult result = ((PFN_cuTensorMapEncodeTiled_v12000)encode)(
        &map, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, words, sizes, &row_bytes, box, ones,
        CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_NONE,
        CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    EXPECT(result == CUDA_SUCCESS);
    return map;
}

template <mistake MISTAKE> static void run_pipeline(bool broken)
{
    mistake planted = broken ? MISTAKE : NONE;
    std::vector<int> input(2 * side * side, 0x02020202), sums(side * side);
    int *output = device_array<int>(sums.size());
    pipeline<<<1, 256>>>(map_of(to_device(input.data(), input.size()), 2 * side, 4 * side),
                         map_of(output, side, 4 * side + 8 * (planted == ODD_STRIDE)), planted);
    to_host(sums.data(), output, sums.size());
    EXPECT(sums == std::vector<int>(sums.size(), steps * 32 * 2));
}

/* Each block signals to the other, and must stay until the other's signal has come. */
__global__ void __cluster_dims__(2) greet(bool stays)
{
    __shared__ uint64_t barrier;
    PTX("mbarrier.init.shared.b64 [%0], 1; barrier.cluster.arrive; barrier.cluster.wait;",
        "r"(address_of(&barrier)));
    PTX("{.reg .b32 other; mapa.shared::cluster.u32 other, %0, %1;"
        "mbarrier.arrive.shared::cluster.b64 _, [other];}",
        "r"(address_of(&barrier)), "r"(~blockIdx.x & 1));
    if (stays)
        wait_for(address_of(&barrier), 0);
}

static void cluster_exit(bool broken)
{
    greet<<<4, 1>>>(!broken);
    CHECK(cudaDeviceSynchronize());
}

static void cluster_size(bool broken)
{
    greet<<<4 + broken, 1>>>(true);
    CHECK(cudaGetLastError());
}

__device__ long long cycles()
{
    long long count;
    asm volatile("mov.u64 %0, %%clock64;" : "=l"(count));
    return count;
}

__global__ void wait_in_vain(int parity)
{
    __shared__ uint64_t barrier;
    PTX("mbarrier.init.shared.b64 [%0], 1;", "r"(address_of(&barrier)));
    for (long long start = cycles(); !has_ended(address_of(&barrier), parity);)
        if (cycles() - start > 1LL << 36)
            __trap();
}

static void time_limit(bool broken)
{
    wait_in_vain<<<1, 1>>>(!broken);
    CHECK(cudaGetLastError());
    CHECK(cudaDeviceSynchronize());
}

__global__ void add_vectors(float4 *sums)
{
    PTX("red.global.add.v4.f32 [%0], {1.0, 2.0, 3.0, 4.0};", "l"(sums));
}

static void vector_alignment(bool broken)
{
    float sums[8] = {}, *output = to_device(sums, 8);
    add_vectors<<<1, 3>>>((float4 *)(output + (broken ? 2 : 4)));
    to_host(sums, output, 8);
    for (int i = 0; i < 8; i++)
        EXPECT(sums[i] == (i < 4 ? 0 : 3 * (i - 3)));
}

int main(int argc, char **argv)
{
    const test_case cases[] = {
        {"early-read", run_pipeline<EARLY_READ>},
        {"early-refill", run_pipeline<EARLY_REFILL>},
        {"early-release", run_pipeline<EARLY_RELEASE>},
        {"early-sums", run_pipeline<EARLY_SUMS>},
        {"early-a", run_pipeline<EARLY_A>},
        {"early-reuse", run_pipeline<EARLY_REUSE>},
        {"early-exit", run_pipeline<EARLY_EXIT>},
        {"no-proxy-fence", run_pipeline<NO_PROXY_FENCE>},
        {"no-product-fence", run_pipeline<NO_PRODUCT_FENCE>},
        {"early-product-fence", run_pipeline<EARLY_PRODUCT_FENCE>},
        {"no-init-barrier", run_pipeline<NO_INIT_BARRIER>},
        {"few-bytes", run_pipeline<FEW_BYTES>},
        {"many-bytes", run_pipeline<MANY_BYTES>},
        {"few-threads", run_pipeline<FEW_THREADS>},
        {"two-arrivals", run_pipeline<TWO_ARRIVALS>},
        {"many-registers", run_pipeline<MANY_REGISTERS>},
        {"odd-column", run_pipeline<ODD_COLUMN>},
        {"odd-stride", run_pipeline<ODD_STRIDE>},
        {"cluster-exit", cluster_exit},
        {"cluster-size", cluster_size},
        {"time-limit", time_limit},
        {"vector-alignment", vector_alignment},
    };
    return run_case(cases, argc, argv);
}

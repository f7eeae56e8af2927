/* Kernels for the interpreter's checks. Most come with a mistake that can be switched on. */
#include "check.cuh"

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <math.h>

constexpr int threads = 64;

template <typename Expected> static void expect_output(const int *output, Expected expected)
{
    int values[threads];
    to_host(values, output, threads);
    for (int i = 0; i < threads; i++)
        EXPECT(values[i] == expected(i));
}

__global__ void reverse(int *output, bool synchronise)
{
    __shared__ int values[threads];
    values[threadIdx.x] = threadIdx.x;
    if (synchronise)
        __syncthreads();
    output[threadIdx.x] = values[threads - 1 - threadIdx.x];
}

static void barrier(bool broken)
{
    int *output = device_array<int>(threads);
    reverse<<<1, threads>>>(output, !broken);
    expect_output(output, [](int i) { return threads - 1 - i; });
}

/* Two groups; the first copies one word and fills three with zeros. */
__global__ void copy_in(int *output, const int *input, bool wait_enough)
{
    __shared__ int4 tiles[2][threads];
    for (int group = 0; group < 2; group++) {
        unsigned to = __cvta_generic_to_shared(&tiles[group][threadIdx.x]);
        asm volatile(
            "cp.async.cg.shared.global [%0], [%1], 16, 4; cp.async.commit_group;" ::"r"(to),
            "l"(input + 4 * threadIdx.x)
            : "memory");
    }
    if (wait_enough)
        asm volatile("cp.async.wait_group 1;" ::: "memory");
    else
        asm volatile("cp.async.wait_group 2;" ::: "memory");
    __syncthreads();
    output[threadIdx.x] = tiles[0][threadIdx.x].x + tiles[0][threadIdx.x].w;
}

static void async_copy(bool broken)
{
    int input[4 * threads], *output = device_array<int>(threads);
    for (int i = 0; i < 4 * threads; i++)
        input[i] = i;
    copy_in<<<1, threads>>>(output, to_device(input, 4 * threads), !broken);
    expect_output(output, [](int i) { return 4 * i; });
}

__global__ void __launch_bounds__(threads) count_up(int *output)
{
    output[threadIdx.x] = threadIdx.x;
}

static void count_into(int *output)
{
    count_up<<<1, threads>>>(output);
    CHECK(cudaDeviceSynchronize());
    expect_output(output, [](int i) { return i; });
}

static void global_bounds(bool broken)
{
    count_into(device_array<int>(threads - broken));
}

static void alignment(bool broken)
{
    count_into((int *)(device_array<char>(4 * threads + 4) + (broken ? 2 : 4)));
}

__global__ void through_shared(int *output, bool write)
{
    extern __shared__ int dynamic[];
    if (write)
        dynamic[threadIdx.x] = 0;
    __syncthreads();
    output[threadIdx.x] = dynamic[threadIdx.x];
}

static void run_through_shared(size_t bytes, bool write)
{
    int *output = device_array<int>(threads);
    through_shared<<<1, threads, bytes>>>(output, write);
    expect_output(output, [](int) { return 0; });
}

static void shared_bounds(bool broken)
{
    run_through_shared(4 * (threads - broken), true);
}

static void shared_poison(bool broken)
{
    run_through_shared(4 * threads, !broken);
}

/* Too much for an A100. */
static void opt_in(bool broken)
{
    constexpr int bytes = 200 * 1024;
    if (!broken)
        CHECK(cudaFuncSetAttribute(through_shared, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                   bytes));
    run_through_shared(bytes, true);
}

static void launch_bounds(bool broken)
{
    count_up<<<1, threads + broken>>>(device_array<int>(threads + 1));
    CHECK(cudaGetLastError());
}

static void block_size(bool broken)
{
    through_shared<<<1, 1024 + broken, 8192>>>(device_array<int>(1025), true);
    CHECK(cudaGetLastError());
}

__host__ __device__ int element(int row, int column)
{
    return (row * 5 + column * column * 3 + row * column) % 7 - 3;
}

__device__ unsigned pair(int row, int column)
{
    __half2 both = __floats2half2_rn(element(row, column), element(row, column + 1));
    return *(unsigned *)&both;
}

/* Row n + 16 of element() is column n of B. */
__global__ void multiply(float *product, bool swap)
{
    int row = threadIdx.x / 4, column = threadIdx.x % 4 * 2;
    unsigned lower = pair(row + 8, column), right = pair(row, column + 8);
    float d[4] = {};
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7},"
        "{%8, %9}, {%0, %1, %2, %3};"
        : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
        : "r"(pair(row, column)), "r"(swap ? right : lower), "r"(swap ? lower : right),
          "r"(pair(row + 8, column + 8)), "r"(pair(row + 16, column)),
          "r"(pair(row + 16, column + 8)));
    for (int i = 0; i < 4; i++)
        product[(row + i / 2 * 8) * 8 + column + i % 2] = d[i];
}

static void fragments(bool broken)
{
    float product[16 * 8], *output = device_array<float>(16 * 8);
    multiply<<<1, 32>>>(output, broken);
    to_host(product, output, 16 * 8);
    for (int i = 0; i < 16 * 8; i++) {
        int sum = 0;
        for (int k = 0; k < 16; k++)
            sum += element(i / 8, k) * element(i % 8 + 16, k);
        EXPECT(product[i] == sum);
    }
}

__global__ void stop(bool trap, bool unmodelled)
{
    if (trap)
        __trap();
    if (unmodelled)
        asm volatile("pmevent 1;");
}

static void trap(bool broken)
{
    stop<<<1, 1>>>(broken, false);
    cudaDeviceSynchronize();
    device_array<int>(1); /* the error is sticky */
}

static void unmodelled(bool broken)
{
    stop<<<1, 1>>>(false, broken);
    CHECK(cudaDeviceSynchronize());
}

__global__ void strided(float *data, int stride)
{
    __shared__ float values[32 * 32];
    values[threadIdx.x * stride] = data[threadIdx.x * stride];
    __syncthreads();
    data[threadIdx.x] = values[0];
}

static void strides(bool)
{
    for (int stride : {1, 2, 3, 32})
        strided<<<1, 32>>>(device_array<float>(32 * 32), stride);
    CHECK(cudaDeviceSynchronize());
}

constexpr int exact_results = 16, all_results = 20;

/* On the host, the conversions to 16 bits are NVIDIA's own software versions. */
__host__ __device__ void calculate(unsigned long long seed, double *out)
{
    unsigned long long bits = (seed + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 29) * 0xbf58476d1ce4e5b9;
    long long mixed = (long long)bits >> seed % 50;
    double wide = mixed * 0x1p-38;
    float single = (float)wide, small = (float)(bits >> 40) * 0x1p-21F + 0.5F;
    __nv_bfloat162 both = __floats2bfloat162_rn(single, small);
    double results[all_results] = {double(bits / (seed * seed + 3)),
                                   double(mixed % (long long)(seed + 7)),
                                   float(bits),
                                   float(mixed),
                                   double((long long)wide),
                                   __half2float(__float2half_rn(single)),
                                   __half2float(__float2half_rz(single)),
                                   __half2float(__double2half(wide)),
                                   __bfloat162float(__double2bfloat16(wide)),
                                   __low2float(both),
                                   __high2float(both),
                                   fmaf(single, small, small),
                                   single / small,
                                   fmax(rint(wide), -sqrt(fabs(wide))),
                                   double((short)mixed / 7),
                                   double((unsigned)bits % 1000 + (signed char)bits),
                                   exp2f(small),
                                   log2f(small + 1),
                                   expf(-small),
                                   exp(double(small))};
    memcpy(out, results, sizeof results);
}

__global__ void calculate_all(double *output, unsigned long long *total)
{
    unsigned long long seed = blockIdx.x * blockDim.x + threadIdx.x;
    calculate(seed, output + seed * all_results);
    atomicAdd(&total[0], __shfl_xor_sync(~0U, seed << 32, 5) ^ seed << 32);
    atomicMin(&total[1], ~seed);
}

static void arithmetic(bool)
{
    constexpr int count = 2048;
    static double results[count][all_results];
    unsigned long long total[2] = {0, ~0ULL}, *device_total = to_device(total, 2);
    double *output = device_array<double>(count * all_results), expected[all_results];
    calculate_all<<<count / threads, threads>>>(output, device_total);
    to_host(results[0], output, count * all_results);
    to_host(total, device_total, 2);
    EXPECT(total[0] == count * (5ULL << 32) && total[1] == ~(count - 1ULL));
    for (int seed = 0; seed < count; seed++) {
        calculate(seed, expected);
        for (int i = 0; i < all_results; i++)
            EXPECT(i < exact_results ? results[seed][i] == expected[i]
                                     : fabs(results[seed][i] / expected[i] - 1) < 1e-6);
    }
}

int main(int argc, char **argv)
{
    const test_case cases[] = {
        {"barrier", barrier},
        {"async-copy", async_copy},
        {"global-bounds", global_bounds},
        {"alignment", alignment},
        {"shared-bounds", shared_bounds},
        {"shared-poison", shared_poison},
        {"opt-in", opt_in},
        {"launch-bounds", launch_bounds},
        {"block-size", block_size},
        {"fragments", fragments},
        {"trap", trap},
        {"unmodelled", unmodelled},
        {"strides", strides},
        {"arithmetic", arithmetic},
    };
    return run_case(cases, argc, argv);
}

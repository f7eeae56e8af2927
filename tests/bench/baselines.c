/* The bare loops, written as one would with no harness, and the targets against them. */
#include "config.h"

#include "tests/bench/bench.h"

#include "src/measure/statistics.h"
#include "src/support/files.h"

#include <cblas.h>
#include <math.h>
#include <mpi.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { MOST_SAMPLES = 512, HUGE_PAGE = 2 << 20 };

/* On the kind of pages that the runner's buffers get, so that neither side is handicapped. */
static void *filled(size_t count, enum cm_dtype dtype, bool huge)
{
    size_t bytes = (count * cm_dtype_size(dtype) + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
    void *data = aligned_alloc(HUGE_PAGE, bytes);
    if (!data)
        cm_abort("out of memory");
    if (huge)
        madvise(data, bytes, MADV_HUGEPAGE);
#pragma omp parallel for
    for (size_t i = 0; i < count; i++)
        cm_store(dtype, data, (int64_t)i, cm_uniform_value(cm_hash(bytes, i), 24));
    return data;
}

static double our_flops(struct cm_runner *runner, const struct bench *bench)
{
    return bench_measure(runner, bench->line, bench->samples).flops_per_s;
}

static double our_bytes(struct cm_runner *runner, const struct bench *bench)
{
    return bench_measure(runner, bench->line, bench->samples).bytes_per_s;
}

static double our_time(struct cm_runner *runner, const struct bench *bench)
{
    return bench_measure(runner, bench->line, bench->samples).time_s;
}

static double bare_gemm(struct cm_runner *runner, const struct bench *bench)
{
    (void)runner;
    int n = (int)bench->size;
    size_t count = (size_t)n * n;
    float *a = filled(count, CM_FP32, true), *b = filled(count, CM_FP32, true),
          *c = filled(count, CM_FP32, true);
    double time_s[MOST_SAMPLES];
    for (int i = -1; i < bench->samples; i++) {
        double began_s = cm_now();
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, n, n, n, 1, a, n, b, n, 0, c, n);
        time_s[i < 0 ? 0 : i] = cm_now() - began_s;
    }
    free(a);
    free(b);
    free(c);
    return 2.0 * n * n * n / cm_median(time_s, bench->samples);
}

void bench_gemm(struct cm_runner *runner)
{
    bench_compare(runner,
                  &(struct bench){"gemm 2048 / a CBLAS loop", "FLOP/s", our_flops, bare_gemm, 31,
                                  0.97, .line = "gemm", .samples = 3, .size = 2048});
}

#ifdef __x86_64__
__attribute__((target_clones("avx512f", "avx2", "default")))
#endif
static void
triad(double *a, const double *b, const double *c, int64_t first, int64_t end)
{
#pragma omp simd
    for (int64_t i = first; i < end; i++)
        a[i] = b[i] + 3 * c[i];
}

static double bare_triad(struct cm_runner *runner, const struct bench *bench)
{
    int threads = runner->placement->share.threads;
    int64_t count = bench->size / 8;
    double *a = filled(count, CM_FP64, true), *b = filled(count, CM_FP64, true),
           *c = filled(count, CM_FP64, true);
    double time_s[MOST_SAMPLES];
    for (int i = -1; i < bench->samples; i++) {
        double began_s = cm_now();
#pragma omp parallel for
        for (int thread = 0; thread < threads; thread++)
            triad(a, b, c, count * thread / threads, count * (thread + 1) / threads);
        time_s[i < 0 ? 0 : i] = cm_now() - began_s;
    }
    free(a);
    free(b);
    free(c);
    return 3.0 * (double)bench->size / cm_median(time_s, bench->samples);
}

void bench_stream(struct cm_runner *runner)
{
    bench_compare(runner, &(struct bench){"stream triad 128M / a triad loop", "B/s", our_bytes,
                                          bare_triad, 15, 0.95, .line = "stream op=triad",
                                          .samples = 7, .size = 128 << 20});
}

static double our_gemm(struct cm_runner *runner, const struct bench *bench)
{
    return bench_measure(runner, "gemm", bench->samples).flops_per_s;
}

void bench_attention(struct cm_runner *runner)
{
    bench_compare(runner,
                  &(struct bench){"attention 2048 x 128 / gemm", "FLOP/s", our_flops, our_gemm, 15,
                                  0.8, .line = "attention seq=2048 head_dim=128", .samples = 3});
    bench_compare(runner, &(struct bench){
                              "causal attention / gemm", "FLOP/s", our_flops, our_gemm, 15, 0.7,
                              .line = "attention seq=2048 head_dim=128 causal=true", .samples = 3});
}

/* Reads a kernel file, which costs about what a RAPL counter's does. */
static void read_stand_in(struct cm_meter *meter, struct cm_reading *reading)
{
    (void)meter;
    reading->energy_j = cm_read_number("/proc/uptime");
}

/* The time for a fixed piece of work, which spans several readings, with the sampler or without. */
static double time_beside_sampler(struct cm_runner *runner, const struct bench *bench, int meters)
{
    enum { ZONES = 4 };
    struct cm_meter zone = {.read = read_stand_in}, *zones[ZONES] = {&zone, &zone, &zone, &zone};
    struct cm_sampler *sampler = cm_sampler_start(zones, meters ? ZONES : 0);
    double time_s = bench_measure(runner, bench->line, bench->samples).time_mean_s;
    cm_sampler_stop(sampler);
    return time_s;
}

static double with_sampler(struct cm_runner *runner, const struct bench *bench)
{
    return time_beside_sampler(runner, bench, true);
}

static double without_sampler(struct cm_runner *runner, const struct bench *bench)
{
    return time_beside_sampler(runner, bench, false);
}

void bench_sampler(struct cm_runner *runner)
{
    bench_compare(runner,
                  &(struct bench){"gemm's mean time, sampler on / off", "s", with_sampler,
                                  without_sampler, 201, 1.01, .at_most = true,
                                  .line = "gemm m=384 n=384 k=384 cache=hot", .samples = 80});
}

/* As the runner does: batches of 20 after a barrier, and the median of the slower rank's times. */
static double bare_all_reduce(struct cm_runner *runner, const struct bench *bench)
{
    enum { BATCH = 20 };
    int count = (int)(bench->size / 4), batch = bench->size > 1 << 20 ? 2 : BATCH;
    int64_t stride = count < 16 ? 32 : count, next = 0;
    float *send = filled(bench->copies * stride, CM_FP32, false),
          *receive = filled(bench->copies * stride, CM_FP32, false);
    double time_s[MOST_SAMPLES];
    for (int i = -3; i < bench->samples; i++) {
        MPI_Barrier(MPI_COMM_WORLD);
        double began_s = cm_now();
        for (int j = 0; j < batch; j++, next = (next + 1) % bench->copies)
            MPI_Allreduce(send + next * stride, receive + next * stride, count, MPI_FLOAT, MPI_SUM,
                          MPI_COMM_WORLD);
        time_s[i < 0 ? 0 : i] = (cm_now() - began_s) / batch;
    }
    free(send);
    free(receive);
    cm_team_max(runner->team, time_s, bench->samples);
    return cm_median(time_s, bench->samples);
}

/* Cold, the bare loop rotates through as much memory as the runner does. */
void bench_all_reduce(struct cm_runner *runner)
{
    static const struct {
        int64_t size;
        int samples;
    } points[] = {{8, 500}, {64 << 10, 40}, {1 << 20, 7}, {16 << 20, 5}};
    for (int i = 0; i < 2 * CM_LENGTH(points); i++) {
        int64_t size = points[i / 2].size, cache = runner->placement->device.info.cache_bytes;
        const char *mode = i % 2 ? "cold" : "hot";
        char *line = cm_format("all_reduce size=%s cache=%s", cm_size_word(size).text, mode);
        char *name = cm_format("all_reduce %s %s %c an MPI loop", cm_size_word(size).text, mode,
                               size == 8 ? '-' : '/');
        int64_t copies = i % 2 ? (int64_t)ceil((double)cache / fmax((double)size, 64)) : 1;
        bench_compare(runner,
                      &(struct bench){name, "s", our_time, bare_all_reduce, 15, size == 8 ? 1 : 1.1,
                                      true, size == 8, line, points[i / 2].samples, size, copies});
        free(line);
        free(name);
    }
}

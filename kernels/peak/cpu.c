#include "kernels/peak/cpu.h"

#ifdef __x86_64__
#include <cpuid.h>
#else
#include <sys/prctl.h>
#endif

/* What the CPU has, whichever build of the kernels is to run. */
struct features {
    int vector_bytes;
    bool bf16, int8; /* as AVX-512's dot products */
    bool amx;
};

#ifdef __x86_64__
static struct features find_features(void)
{
    unsigned a = 0, b = 0, c = 0, d = 0, more = 0, unused;
    __get_cpuid_count(7, 0, &a, &b, &c, &d);
    if (a >= 1)
        __get_cpuid_count(7, 1, &more, &unused, &unused, &unused);
    int bytes = __builtin_cpu_supports("avx512f") ? 64 : __builtin_cpu_supports("avx") ? 32 : 16;
    return (struct features){bytes, .bf16 = more >> 5 & 1, .int8 = c >> 11 & 1, .amx = d >> 24 & 1};
}
#elif defined __aarch64__
static struct features find_features(void)
{
    int sve = prctl(PR_SVE_GET_VL);
    return (struct features){sve < 0 ? 16 : sve & PR_SVE_VL_LEN_MASK};
}
#else
static struct features find_features(void)
{
    return (struct features){0};
}
#endif

static bool supports(const struct cm_device_info *info, enum cm_dtype dtype,
                     struct cm_peak_tile *tile, struct cm_error *why)
{
    struct features has = find_features();
    bool dot = dtype == CM_BF16 || dtype == CM_INT8;
    if (!dot && dtype != CM_FP64 && dtype != CM_FP32)
        return cm_error_set(why, "simd has no %s", cm_dtype_names[dtype]);
    if (dot && (info->isa != CM_AVX512 || !(dtype == CM_BF16 ? has.bf16 : has.int8)))
        return cm_error_set(why, "simd needs AVX-512 with %s for %s",
                            dtype == CM_BF16 ? "BF16" : "VNNI", cm_dtype_names[dtype]);
    int bytes = 16 << info->isa, size = cm_dtype_size(dtype), depth = dot ? 4 / size : 1;
    *tile = (struct cm_peak_tile){
        .rows = 1,
        .columns = CM_PEAK_VECTORS * bytes / (size * depth),
        .depth = depth,
        .pairs = CM_PEAK_PAIRS,
        .per_unit = CM_PEAK_TILES(bytes),
        .is_limit = bytes == has.vector_bytes && !(dot && has.amx),
    };
    return true;
}

static void launch(struct cm_stream *stream, const struct cm_peak_problem *problem)
{
    cm_cpu_launch(stream, CM_ISA_SELECT(cm_peak_cpu, stream->device->info.isa), problem,
                  sizeof *problem);
}

const struct cm_peak_impl cm_peak_simd = {{"simd", CM_CPU, .repeatable = true}, supports, launch};

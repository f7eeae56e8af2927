#include "src/device/cpu_cache.h"

#if defined __x86_64__ || defined __aarch64__

enum { LINE_BYTES = 64 };

struct lines {
    const char *first, *end;
    bool unordered; /* x86: it has CLFLUSHOPT, which is many times as fast */
};

#ifdef __x86_64__
#include <cpuid.h>

/* A hypervisor traps CPUID, so it is asked once. */
static bool has_unordered_flush(void)
{
    static int known = -1;
    unsigned a, b = 0, c, d;
    if (known < 0)
        known = __get_cpuid_count(7, 0, &a, &b, &c, &d) && b & bit_CLFLUSHOPT;
    return known;
}

static void flush(const void *arguments)
{
    const struct lines *lines = arguments;
    for (const char *line = lines->first; line < lines->end; line += LINE_BYTES) {
        if (lines->unordered)
            __asm__ volatile("clflushopt (%0)" : : "r"(line) : "memory");
        else
            __asm__ volatile("clflush (%0)" : : "r"(line) : "memory");
    }
    __asm__ volatile("mfence" : : : "memory");
}
#else
static bool has_unordered_flush(void)
{
    return false;
}

static void flush(const void *arguments)
{
    const struct lines *lines = arguments;
    for (const char *line = lines->first; line < lines->end; line += LINE_BYTES)
        __asm__ volatile("dc civac, %0" : : "r"(line) : "memory");
    __asm__ volatile("dsb sy" : : : "memory");
}
#endif

void cm_cpu_evict(struct cm_stream *stream, const void *data, size_t bytes)
{
    const char *start = data;
    struct lines lines = {start - (uintptr_t)data % LINE_BYTES, start + bytes,
                          has_unordered_flush()};
    cm_cpu_launch(stream, flush, &lines, sizeof lines);
}

#endif

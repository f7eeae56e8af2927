/* The CPU back end: a rank's cores and its share of the node's memory. */
#include "config.h"

#include "src/device/backend.h"
#include "src/device/checksum.h"
#include "src/device/cpu_cache.h"
#include "src/device/cpu_stream.h"
#include "src/device/host.h"
#include "src/support/support.h"

#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Below this many bytes, waking the other threads costs more than they save. */
enum { PARALLEL_BYTES = 1 << 20 };
enum { SMALL_BYTES = 16 << 10, PAGE = 4 << 10, LEAD = PAGE - 256, HUGE_PAGE = 2 << 20 };

struct memory_call {
    char *to;
    const char *from; /* NULL sets every byte to `byte` */
    int byte;
    size_t bytes;
};

struct pattern_call {
    void *data;
    enum cm_dtype dtype;
    int64_t count;
    struct cm_expectation expectation;
    int64_t *first_difference;
};

struct checksum_call {
    const char *data;
    uint64_t bytes, place, *sum;
};

struct host_call {
    void (*function)(void *);
    void *argument;
};

static int64_t available_bytes(struct cm_device *device)
{
    const struct cm_share *share = device->native;
    return cm_host_share_bytes(share->node_ranks);
}

static int64_t used_bytes(struct cm_device *device)
{
    (void)device;
    return cm_host_resident_bytes();
}

/* Huge pages, even for a buffer that fills a small part of one. */
static void *allocate(struct cm_device *device, size_t bytes)
{
    (void)device;
    size_t unit = bytes < SMALL_BYTES ? 256 : HUGE_PAGE;
    size_t rounded = (bytes + unit - 1) / unit * unit;
    void *memory = aligned_alloc(unit, rounded);
    if (memory && unit == HUGE_PAGE)
        madvise(memory, rounded, MADV_HUGEPAGE);
    return memory;
}

static void release_memory(struct cm_device *device, void *memory)
{
    (void)device;
    free(memory);
}

/*
 * Mapped, since the heap remembers which of its parts once asked for huge pages. What follows a
 * buffer's guard band starts a page, as OSU's buffers do.
 */
static void *allocate_plainly(size_t bytes)
{
    size_t *start =
        mmap(NULL, PAGE + bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    *start = PAGE + bytes;
    return (char *)start + LEAD;
}

static void release_plainly(void *memory)
{
    size_t *start = (size_t *)((char *)memory - LEAD);
    munmap(start, *start);
}

const struct cm_allocator cm_plain_pages = {allocate_plainly, release_plainly};

static void *allocate_snugly(size_t bytes)
{
    size_t whole = bytes / HUGE_PAGE * HUGE_PAGE;
    void *memory;
    if (posix_memalign(&memory, whole ? HUGE_PAGE : PAGE, bytes) != 0)
        return NULL;
    madvise(memory, whole, MADV_HUGEPAGE);
    madvise((char *)memory + whole, bytes - whole, MADV_NOHUGEPAGE);
    return memory;
}

const struct cm_allocator cm_snug_pages = {allocate_snugly, free};

/* Threads take the same shares as in the kernels, so pages land on the NUMA node that uses them. */
static void write_memory(const void *arguments)
{
    const struct memory_call *call = arguments;
    size_t pieces = (call->bytes + PARALLEL_BYTES - 1) / PARALLEL_BYTES;
#pragma omp parallel for schedule(static) if (pieces > 1)
    for (size_t piece = 0; piece < pieces; piece++) {
        size_t start = piece * PARALLEL_BYTES;
        size_t bytes = piece + 1 < pieces ? PARALLEL_BYTES : call->bytes - start;
        if (call->from)
            memcpy(call->to + start, call->from + start, bytes);
        else
            memset(call->to + start, call->byte, bytes);
    }
}

static void copy(struct cm_stream *stream, void *to, const void *from, size_t bytes)
{
    struct memory_call call = {to, from, 0, bytes};
    cm_cpu_launch(stream, write_memory, &call, sizeof call);
}

static void set(struct cm_stream *stream, void *to, int byte, size_t bytes)
{
    struct memory_call call = {to, NULL, byte, bytes};
    cm_cpu_launch(stream, write_memory, &call, sizeof call);
}

static void download(struct cm_stream *stream, void *host, const void *from, size_t bytes)
{
    cm_cpu_drain(stream);
    memcpy(host, from, bytes);
}

static void download_rows(struct cm_stream *stream, void *host, const void *from, size_t bytes,
                          size_t stride, size_t rows)
{
    cm_cpu_drain(stream);
    for (size_t row = 0; row < rows; row++)
        memcpy((char *)host + row * bytes, (const char *)from + row * stride, bytes);
}

static void write_pattern(const void *arguments)
{
    const struct pattern_call call = *(const struct pattern_call *)arguments;
#pragma omp parallel for schedule(static) firstprivate(call) if (call.count > PARALLEL_BYTES / 64)
    for (int64_t i = 0; i < call.count; i++)
        cm_store(call.dtype, call.data, i, cm_pattern_value(&call.expectation.term[0], i));
}

static void fill(struct cm_stream *stream, void *to, enum cm_dtype dtype, int64_t count,
                 const struct cm_pattern *pattern)
{
    struct pattern_call call = {to, dtype, count, {1, {*pattern}}};
    cm_cpu_launch(stream, write_pattern, &call, sizeof call);
}

static void find_difference(const void *arguments)
{
    const struct pattern_call call = *(const struct pattern_call *)arguments;
    int64_t first = call.count;
#pragma omp parallel for firstprivate(call)                                                        \
    reduction(min                                                                                  \
              : first) if (call.count > PARALLEL_BYTES / 64)
    for (int64_t i = 0; i < call.count; i++)
        if (cm_load(call.dtype, call.data, i) != cm_expected_value(&call.expectation, i) &&
            i < first)
            first = i;
    *call.first_difference = first;
}

static int64_t compare(struct cm_stream *stream, const void *data, enum cm_dtype dtype,
                       int64_t count, const struct cm_expectation *expectation)
{
    int64_t first = 0;
    struct pattern_call call = {(void *)data, dtype, count, *expectation, &first};
    cm_cpu_launch(stream, find_difference, &call, sizeof call);
    cm_cpu_drain(stream);
    return first;
}

static void add_checksum(const void *arguments)
{
    const struct checksum_call call = *(const struct checksum_call *)arguments;
    uint64_t words = call.bytes / 8;
    uint64_t sum = cm_checksum_tail(call.data, 8 * words, call.bytes, call.place);
#pragma omp parallel for schedule(static) reduction(+ : sum) if (call.bytes > PARALLEL_BYTES)
    for (uint64_t i = 0; i < words; i++) {
        uint64_t word;
        memcpy(&word, call.data + 8 * i, sizeof word);
        sum += cm_checksum_word(word, call.place + i);
    }
    *call.sum += sum;
}

static void checksum(struct cm_stream *stream, const void *data, size_t bytes, uint64_t place,
                     uint64_t *sum)
{
    struct checksum_call call = {data, bytes, place};
    call.sum = sum;
    cm_cpu_launch(stream, add_checksum, &call, sizeof call);
}

static void make_call(const void *arguments)
{
    const struct host_call *call = arguments;
    call->function(call->argument);
}

static void call_on_host(struct cm_stream *stream, void (*function)(void *), void *argument)
{
    struct host_call call = {function, argument};
    cm_cpu_launch(stream, make_call, &call, sizeof call);
}

static void range(const char *name)
{
    (void)name;
}

static void close_device(struct cm_device *device)
{
    free(device->native);
}

static const struct cm_device_ops cpu_ops = {
    .close = close_device,
    .available_bytes = available_bytes,
    .used_bytes = used_bytes,
    .allocate = allocate,
    .release_memory = release_memory,
    .allocate_pinned = allocate,
    .release_pinned = release_memory,
    .create_stream = cm_cpu_create_stream,
    .destroy_stream = cm_cpu_destroy_stream,
    .hold = cm_cpu_hold,
    .drain = cm_cpu_drain,
    .call = call_on_host,
    .copy = copy,
    .set = set,
    .fill = fill,
    .evict = CM_CPU_EVICT,
    .download = download,
    .download_rows = download_rows,
    .compare = compare,
    .checksum = checksum,
    .create_event = cm_cpu_create_event,
    .destroy_event = cm_cpu_destroy_event,
    .record = cm_cpu_record,
    .stream_wait = cm_cpu_stream_wait,
    .host_wait = cm_cpu_host_wait,
    .elapsed = cm_cpu_elapsed,
    .range = range,
};

static struct cm_device host = {&cpu_ops};
struct cm_stream cm_host_stream = {&host};

static int count(struct cm_error *why_none)
{
    (void)why_none;
    return 1;
}

static bool describe(const struct cm_share *share, struct cm_device_info *info,
                     struct cm_error *error)
{
    *info = (struct cm_device_info){
        .backend = CM_CPU,
        .units = share->threads,
        .cache_bytes = cm_host_cache_bytes(),
        .memory_bytes_per_s = NAN,
        .memory_bytes = sysconf(_SC_PHYS_PAGES) * getpagesize() / share->node_ranks,
    };
    cm_host_model(info->name, sizeof info->name);
    return cm_host_isa(&info->isa, error);
}

static void open_device(const struct cm_share *share, struct cm_device *device)
{
    device->ops = &cpu_ops;
    device->native = memcpy(cm_allocate(1, sizeof *share), share, sizeof *share);
}

const struct cm_backend_ops cm_cpu_backend = {count, describe, open_device};

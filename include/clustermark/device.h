/*
 * One rank's device: memory, in-order streams and events, with CUDA's rules on both back ends.
 *
 * Calls return no status. The first failure is kept in `device->error`, which the runner reads.
 * Whatever takes a stream only enqueues, unless it says that it blocks.
 */
#ifndef CLUSTERMARK_DEVICE_H
#define CLUSTERMARK_DEVICE_H

#include <clustermark/error.h>
#include <clustermark/pattern.h>

#include <stddef.h>

enum cm_backend { CM_CPU, CM_CUDA, CM_BACKEND_COUNT };
extern const char *const cm_backend_names[];

/* Vector instructions of the CPU kernels. */
enum cm_isa { CM_PORTABLE, CM_AVX2, CM_AVX512 };
extern const char *const cm_isa_names[];

struct cm_device_info {
    enum cm_backend backend;
    char name[128];
    char uuid[48], pci[24], driver[32]; /* empty on a CPU */
    int units;                          /* a GPU's multiprocessors, or the rank's CPU threads */
    int capability;                     /* CUDA: 80, 90, ... */
    enum cm_isa isa;                    /* CPU */
    int64_t cache_bytes;                /* the last level */
    double memory_bytes_per_s;          /* from the clock and bus width, or NaN */
    double link_bytes_per_s; /* the most each way between it and its host; 0 if not known */
    int64_t memory_bytes;    /* all of a GPU's, or the rank's share of its node's */
};

struct cm_device {
    const struct cm_device_ops *ops;
    struct cm_device_info info;
    struct cm_error error;
    void *native;
};

struct cm_stream {
    struct cm_device *device;
    void *native; /* a cudaStream_t on a GPU */
};

/* Record an event on one stream only. A wait refers to the latest record enqueued before it. */
struct cm_event {
    struct cm_device *device;
    void *native;
};

struct cm_device_ops {
    void (*close)(struct cm_device *);

    /* CUDA only. Blocks until all the device's streams are idle, whoever made them. */
    void (*drain_all)(struct cm_device *);

    /* What this rank may still allocate. */
    int64_t (*available_bytes)(struct cm_device *);
    /* All that is in use, libraries' too: of a GPU, or on a CPU what the process has resident. */
    int64_t (*used_bytes)(struct cm_device *);
    /* 256-byte aligned. NULL without an error means that the memory is full. */
    void *(*allocate)(struct cm_device *, size_t bytes);
    void (*release_memory)(struct cm_device *, void *memory);
    /* The same for host memory that the device can reach, at the same address. */
    void *(*allocate_pinned)(struct cm_device *, size_t bytes);
    void (*release_pinned)(struct cm_device *, void *memory);

    /* An urgent stream's work is scheduled ahead of others' where the device can do that. */
    void (*create_stream)(struct cm_stream *, bool urgent);
    void (*destroy_stream)(struct cm_stream *);
    /* A held stream may put off starting, so that enqueueing does not disturb it. One at a time. */
    void (*hold)(struct cm_stream *, bool held);

    /* Blocks until the stream has done all its work. */
    void (*drain)(struct cm_stream *);
    /* The host calls the function, which must not use the device, while the stream waits. */
    void (*call)(struct cm_stream *, void (*function)(void *), void *argument);

    /*
     * CUDA only. What is enqueued between the first two does not run, but becomes a graph, which
     * is NULL if that failed. Destroy it once its launches have run.
     */
    void (*begin_graph)(struct cm_stream *);
    void *(*end_graph)(struct cm_stream *);
    void (*launch_graph)(struct cm_stream *, void *graph);
    void (*destroy_graph)(struct cm_device *, void *graph);

    /* Either end may be on the host. CUDA may block for one that is not pinned. */
    void (*copy)(struct cm_stream *, void *to, const void *from, size_t bytes);
    void (*set)(struct cm_stream *, void *to, int byte, size_t bytes);
    void (*fill)(struct cm_stream *, void *to, enum cm_dtype, int64_t count,
                 const struct cm_pattern *);
    /* Takes the bytes out of every cache. NULL where the device has no way to. */
    void (*evict)(struct cm_stream *, const void *data, size_t bytes);
    /* Blocks. */
    void (*download)(struct cm_stream *, void *host, const void *from, size_t bytes);
    /* Blocks. Takes `bytes` from every `stride`, so many times, and leaves them end to end. */
    void (*download_rows)(struct cm_stream *, void *host, const void *from, size_t bytes,
                          size_t stride, size_t rows);
    /* Blocks. The first index that differs from the expectation, or `count`. */
    int64_t (*compare)(struct cm_stream *, const void *data, enum cm_dtype, int64_t count,
                       const struct cm_expectation *);
    /* Adds to the device's word `*sum`. The data are 16-byte aligned; their words count from
     * `place`. */
    void (*checksum)(struct cm_stream *, const void *data, size_t bytes, uint64_t place,
                     uint64_t *sum);

    void (*create_event)(struct cm_event *, bool timed);
    void (*destroy_event)(struct cm_event *);
    void (*record)(struct cm_stream *, struct cm_event *);
    void (*stream_wait)(struct cm_stream *, struct cm_event *);
    /*
     * Blocks for at most `timeout_s`. Gives the host's monotonic time at which the event completed,
     * NaN if it has not, and a negative number if the device failed.
     */
    double (*host_wait)(struct cm_event *, double timeout_s);
    /* Seconds between two timed events that have completed. */
    double (*elapsed)(struct cm_event *from, struct cm_event *to);

    /* Opens a named range for a profiler, or with NULL closes the innermost. */
    void (*range)(const char *name);
};

static inline void cm_copy(struct cm_stream *stream, void *to, const void *from, size_t bytes)
{
    stream->device->ops->copy(stream, to, from, bytes);
}

static inline void cm_record(struct cm_stream *stream, struct cm_event *event)
{
    stream->device->ops->record(stream, event);
}

static inline void cm_stream_wait(struct cm_stream *stream, struct cm_event *event)
{
    stream->device->ops->stream_wait(stream, event);
}

/*
 * CPU streams only: the stream's thread calls `function` with a copy of the arguments (at most
 * 1 MiB). OpenMP regions inside it get `info.units` threads.
 */
void cm_cpu_launch(struct cm_stream *, void (*function)(const void *arguments),
                   const void *arguments, size_t bytes);

/* CUDA only: unless `status` (a cudaError_t) is success, keeps it as the device's error. */
bool cm_cuda_check(struct cm_device *, int status, const char *call);

#endif

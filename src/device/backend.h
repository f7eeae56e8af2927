/* Finding and opening devices. */
#ifndef CM_BACKEND_H
#define CM_BACKEND_H

#include <clustermark/workload.h>

/* What a rank gets of its node. */
struct cm_share {
    int device;     /* among those visible */
    int threads;    /* CPU threads */
    int node_ranks; /* ranks that share the node's memory */
};

struct cm_backend_ops {
    /* Visible devices; 0 comes with the reason. */
    int (*count)(struct cm_error *why_none);
    /* Describes a device without taking hold of it. */
    bool (*describe)(const struct cm_share *, struct cm_device_info *, struct cm_error *);
    /* For a device whose `info` is filled in. Failure sets its error. */
    void (*open)(const struct cm_share *, struct cm_device *);
    /* Optional: the loaded runtime's version. */
    void (*version)(char *text, size_t size);
    /* Optional: keeps a failed launch by code that is not ours as the device's error. */
    void (*check_launches)(struct cm_device *, const char *whose);
    /* Optional: makes a device that is open the calling thread's too. */
    void (*attach)(const struct cm_share *);
};

extern const struct cm_backend_ops cm_cpu_backend, cm_cuda_backend;

/*
 * Host memory as an application or OSU gets it. MPI's copies between processes pin page by page, so
 * on the CPU back end's huge pages a large message would seem up to twice as fast.
 */
extern const struct cm_allocator cm_plain_pages;
/* Huge pages only where they are filled, so that a model's many buffers take what was planned. */
extern const struct cm_allocator cm_snug_pages;

/* For host memory beside a GPU: what it is given is done at once, by the calling thread. */
extern struct cm_stream cm_host_stream;

/* NULL where this build lacks the back end. */
const struct cm_backend_ops *cm_backend_ops(enum cm_backend);

/* GPUs that CUDA can use; 0 comes with the reason. */
int cm_gpu_count(struct cm_error *why_none);

/* What shows that this process was given GPUs, whether or not CUDA works, or NULL. */
const char *cm_gpu_evidence(void);

/* Stands for the device in a dry run for a back end that is not there. */
struct cm_device_info cm_absent_gpu(void);

#endif

/* What the files of the stand-in libcudart share. One lock guards all of it. */
#ifndef EMULATOR_CUDART_RUNTIME_H
#define EMULATOR_CUDART_RUNTIME_H

#include "tests/emulator/cudart/hooks.h"
#include "tests/emulator/node/node.h"
#include "tests/emulator/ptx/ptx.h"

#include <stdlib.h>
#include <string.h>

#define EXPORTED __attribute__((visibility("default")))

/* context.c. An entry point calls one of the enter functions, which take the lock whatever they
 * return, and then leave, which records the error and drops the lock. */
cudaError_t enter_driver(void);
cudaError_t enter_context(void);
cudaError_t leave(cudaError_t error);
void lock_runtime(void);
void unlock_runtime(void);
void sleep_unlocked(double seconds);
void forbid_calls_from_this_thread(void);
cudaError_t sticky_error(int gpu);
void set_sticky_error(int gpu, cudaError_t error);

/* properties.c */
const struct cudaDeviceProp *architecture_limits(void);

/* scheduler.c. A job is work that can run many times, and a task is one run. Both are counted
 * references; the functions that take one accept NULL. */
struct job {
    struct emulator_work work;
    unsigned references;
};
struct task;

struct job *job_create(const struct emulator_work *work);
void job_drop(struct job *job);

/* The caller gets a reference, gives the task its prerequisites, and then queues it. */
struct task *task_create(int gpu, struct job *job);
void task_follow(struct task *task, struct task *earlier);
void task_queue(struct task *task);
void task_assign(struct task **holder, struct task *task);
double task_finish_time(const struct task *task);
void task_wait(struct task *task);
bool task_poll(struct task *task);
void wait_for_queue_space(void);

/* For a step that learns its device time by running. */
void set_running_seconds(double seconds);

/* stream.c */
struct node_set {
    size_t *nodes, count;
};

struct CUstream_st {
    struct CUstream_st *next;
    int gpu, priority;
    bool is_legacy, is_blocking, is_destroyed;
    struct task *last;
    const char *pending_call;
    unsigned pending_calls;
    cudaGraph_t capture;      /* the graph that it is capturing into, or NULL */
    struct node_set frontier; /* what the next captured node depends on */
};

cudaStream_t all_streams(void);

/* NULL unless the handle names a live stream. */
cudaStream_t find_stream(cudaStream_t handle);

/* Replaces a handle with its stream, and checks that work may be put there now. */
cudaError_t open_stream(cudaStream_t *stream);

/* enter_context, then open_stream. */
cudaError_t enter_stream(cudaStream_t *stream);

/* Takes over the work, which may be NULL for a mere marker. `after` may be NULL. */
void stream_append(cudaStream_t stream, const struct emulator_work *work, struct task *after);
cudaError_t stream_wait(cudaStream_t stream);
cudaError_t device_wait(int gpu);

/* graph.c */
void node_set_merge(struct node_set *to, const struct node_set *from);
void capture_job(cudaStream_t stream, struct job *job);
unsigned long long capture_id(cudaGraph_t graph);
bool capture_is_invalid(cudaGraph_t graph);

/* NULL once that capture has ended. */
cudaGraph_t capture_with_id(unsigned long long id);

/* Invalidates the capture, and returns the error. */
cudaError_t break_capture(cudaGraph_t graph, cudaError_t error);

/* For calls that a capture cannot see, such as cudaMalloc. */
cudaError_t check_unsafe_call(void);

/* memory.c */
enum memory_kind { MEMORY_PAGEABLE, MEMORY_PINNED, MEMORY_DEVICE };

/* Freed device memory and the gaps between allocations count as device memory. */
enum memory_kind memory_kind_of(const void *pointer);
cudaError_t allocate_on_device(int gpu, size_t bytes, void **pointer);
bool find_region(int gpu, uint64_t address, struct ptx_region *region);

/* For find_region and emulator_memory: the copy engines reach every GPU's memory. */
enum { ANY_GPU = -1 };

/* module.c */
struct function {
    struct function *next;
    struct module *module;
    const void *host_stub;
    const char *name;
    struct ptx_kernel *kernel;
    unsigned architecture; /* of its PTX */
    size_t dynamic_shared_limit[NODE_MAX_GPUS];
};

/* The handle is the address of the host stub, which serves as the cudaKernel_t too. */
cudaError_t load_function(const void *handle, struct function **function);
cudaError_t load_variables(struct module *module, int gpu, uint64_t *address);

#endif

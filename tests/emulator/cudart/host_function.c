/* A host function gets a thread of its own, since it may wait for a thread that calls CUDA. */
#include "tests/emulator/cudart/runtime.h"

#include <pthread.h>

struct host_call {
    cudaHostFn_t function;
    void *argument;
    pthread_t thread;
    bool started;
};

static void *call_function(void *state)
{
    const struct host_call *call = state;
    forbid_calls_from_this_thread();
    call->function(call->argument);
    return NULL;
}

static bool step_host_call(void *state)
{
    struct host_call *call = state;
    if (!call->started && pthread_create(&call->thread, NULL, call_function, call))
        node_fatal("cannot start a thread");
    call->started = pthread_tryjoin_np(call->thread, NULL) != 0;
    return !call->started;
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *argument)
{
    struct host_call *call = node_allocate(1, sizeof *call);
    cudaError_t error = enter_stream(&stream);
    *call = (struct host_call){function, argument};
    struct emulator_work work = {"host function", step_host_call, free, call,
                                 .awaited_elsewhere = true};
    if (error)
        free(call);
    else
        stream_append(stream, &work, NULL);
    return leave(error);
}

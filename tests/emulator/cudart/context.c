/* The lock, the current device, and the errors that a thread or a device remembers. */
#include "tests/emulator/cudart/runtime.h"

#include <pthread.h>
#include <unistd.h>

/* Recursive, because steps call the hooks. */
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static cudaError_t sticky_errors[NODE_MAX_GPUS];

static _Thread_local int current_device;
static _Thread_local cudaError_t last_error;
static _Thread_local bool calls_forbidden, has_context;

void lock_runtime(void)
{
    pthread_mutex_lock(&lock);
}

void unlock_runtime(void)
{
    pthread_mutex_unlock(&lock);
}

void sleep_unlocked(double seconds)
{
    unlock_runtime();
    node_sleep(seconds);
    lock_runtime();
}

void forbid_calls_from_this_thread(void)
{
    calls_forbidden = true;
}

cudaError_t sticky_error(int gpu)
{
    return sticky_errors[gpu];
}

void set_sticky_error(int gpu, cudaError_t error)
{
    sticky_errors[gpu] = error;
}

void emulator_count_launch(int gpu)
{
    static unsigned launches[NODE_MAX_GPUS];
    if (++launches[gpu] >= node_get()->gpus[gpu].launches_before_loss)
        sticky_errors[gpu] = cudaErrorLaunchFailure;
}

int emulator_current_gpu(void)
{
    const struct node *node = node_get();
    return node->has_driver && node->device_count ? node->gpu_of_device[current_device] : -1;
}

cudaError_t enter_driver(void)
{
    lock_runtime();
    if (calls_forbidden)
        return cudaErrorNotPermitted;
    if (!node_get()->has_driver)
        return cudaErrorInsufficientDriver;
    return node_get()->device_count ? cudaSuccess : cudaErrorNoDevice;
}

static cudaError_t create_context(void)
{
    const struct node_gpu *gpu = &node_get()->gpus[emulator_current_gpu()];
    while (gpu->hangs_in_init)
        sleep_unlocked(1);
    has_context = gpu->launches_before_loss > 0;
    return has_context ? cudaSuccess : cudaErrorDevicesUnavailable;
}

int emulator_context_gpu(void)
{
    return has_context ? emulator_current_gpu() : -1;
}

cudaError_t enter_context(void)
{
    cudaError_t error = enter_driver();
    if (!error)
        error = create_context();
    return error ? error : sticky_errors[emulator_current_gpu()];
}

cudaError_t leave(cudaError_t error)
{
    if (error && error != cudaErrorNotReady)
        last_error = error;
    unlock_runtime();
    return error;
}

cudaError_t cudaPeekAtLastError(void)
{
    lock_runtime();
    int gpu = emulator_current_gpu();
    return leave(gpu >= 0 && sticky_errors[gpu] ? sticky_errors[gpu] : last_error);
}

cudaError_t cudaGetLastError(void)
{
    cudaError_t error = cudaPeekAtLastError();
    last_error = cudaSuccess;
    return error;
}

/* Without a driver the real runtime leaves the count unwritten. */
cudaError_t cudaGetDeviceCount(int *count)
{
    cudaError_t error = enter_driver();
    if (node_get()->has_driver)
        *count = node_get()->device_count;
    return leave(error);
}

cudaError_t cudaSetDevice(int device)
{
    cudaError_t error = enter_driver();
    if (error || device < 0 || device >= node_get()->device_count)
        return leave(error ? error : cudaErrorInvalidDevice);
    current_device = device;
    return leave(create_context());
}

cudaError_t cudaGetDevice(int *device)
{
    cudaError_t error = enter_driver();
    if (!error)
        *device = current_device;
    return leave(error);
}

cudaError_t cudaDriverGetVersion(int *version)
{
    *version = node_get()->has_driver ? CUDART_VERSION : 0;
    return cudaSuccess;
}

cudaError_t cudaRuntimeGetVersion(int *version)
{
    *version = CUDART_VERSION;
    return cudaSuccess;
}

/* The calls that need no communicator: version and errors. */
#include "log.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

static char last_error[1024];

void explain(const char *format, ...)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    va_list arguments;
    va_start(arguments, format);
    pthread_mutex_lock(&lock);
    vsnprintf(last_error, sizeof last_error, format, arguments);
    node_report("NCCL: %s", last_error);
    pthread_mutex_unlock(&lock);
    va_end(arguments);
}

ncclResult_t result_of_cuda(cudaError_t error, const char *call)
{
    if (error == cudaSuccess)
        return ncclSuccess;
    return REFUSE(ncclUnhandledCudaError, "%s: CUDA says: %s", call, cudaGetErrorString(error));
}

const char *ncclGetLastError(ncclComm_t comm)
{
    (void)comm;
    return last_error;
}

const char *ncclGetErrorString(ncclResult_t result)
{
    static const char *const texts[] = {
        [ncclSuccess] = "no error",
        [ncclUnhandledCudaError] = "unhandled cuda error",
        [ncclSystemError] = "unhandled system error",
        [ncclInternalError] = "internal error",
        [ncclInvalidArgument] = "invalid argument",
        [ncclInvalidUsage] = "invalid usage",
        [ncclRemoteError] = "remote error",
        [ncclInProgress] = "in progress",
    };
    return (unsigned)result < sizeof texts / sizeof *texts ? texts[result] : "unknown result";
}

ncclResult_t ncclGetVersion(int *version)
{
    if (!version)
        return ncclInvalidArgument;
    *version = log_version();
    return ncclSuccess;
}

void require_version(int version, const char *what)
{
    if (log_version() < version)
        node_fatal("NCCL: version %d does not have %s", log_version(), what);
}

/* The names of the errors that this runtime can return. */
#include "tests/emulator/cudart/runtime.h"

#define NAMED(error) error, #error

static const struct description {
    cudaError_t error;
    const char *name, *text;
} descriptions[] = {
    {NAMED(cudaSuccess), "no error"},
    {NAMED(cudaErrorInvalidValue), "invalid argument"},
    {NAMED(cudaErrorMemoryAllocation), "out of memory"},
    {NAMED(cudaErrorInvalidConfiguration), "invalid launch configuration"},
    {NAMED(cudaErrorInvalidPitchValue), "invalid pitch for a copy"},
    {NAMED(cudaErrorInvalidMemcpyDirection), "invalid direction for a copy"},
    {NAMED(cudaErrorInsufficientDriver), "the CUDA driver is missing or older than the runtime"},
    {NAMED(cudaErrorDevicesUnavailable), "the device is busy or unavailable"},
    {NAMED(cudaErrorInvalidDeviceFunction), "invalid device function"},
    {NAMED(cudaErrorNoDevice), "no CUDA device was found"},
    {NAMED(cudaErrorInvalidDevice), "invalid device ordinal"},
    {NAMED(cudaErrorNoKernelImageForDevice), "no kernel image fits the device"},
    {NAMED(cudaErrorInvalidResourceHandle), "invalid resource handle"},
    {NAMED(cudaErrorIllegalState), "not possible in the present state"},
    {NAMED(cudaErrorNotReady), "device not ready"},
    {NAMED(cudaErrorIllegalAddress), "illegal memory access"},
    {NAMED(cudaErrorIllegalInstruction), "illegal instruction"},
    {NAMED(cudaErrorInvalidClusterSize), "invalid size of a cluster"},
    {NAMED(cudaErrorMisalignedAddress), "misaligned address"},
    {NAMED(cudaErrorLaunchFailure), "the kernel failed"},
    {NAMED(cudaErrorNotPermitted), "operation not permitted"},
    {NAMED(cudaErrorNotSupported), "operation not supported"},
    {NAMED(cudaErrorStreamCaptureUnsupported), "not permitted during a capture"},
    {NAMED(cudaErrorStreamCaptureInvalidated), "an earlier error spoilt the capture"},
    {NAMED(cudaErrorStreamCaptureMerge), "two captures would merge"},
    {NAMED(cudaErrorStreamCaptureUnmatched), "the capture began on another stream"},
    {NAMED(cudaErrorStreamCaptureUnjoined), "a forked stream has not rejoined the capture"},
    {NAMED(cudaErrorStreamCaptureIsolation), "a dependency would cross the bounds of a capture"},
    {NAMED(cudaErrorStreamCaptureImplicit), "the legacy stream would depend on a capture"},
    {NAMED(cudaErrorCapturedEvent), "the event was last recorded in a capture"},
    {NAMED(cudaErrorStreamCaptureWrongThread), "the capture began on another thread"},
};

static const struct description *describe(cudaError_t error)
{
    static const struct description unknown = {.name = "unrecognized error code",
                                               .text = "unrecognized error code"};
    for (size_t i = 0; i < sizeof descriptions / sizeof *descriptions; i++)
        if (descriptions[i].error == error)
            return &descriptions[i];
    return &unknown;
}

const char *cudaGetErrorName(cudaError_t error)
{
    return describe(error)->name;
}

const char *cudaGetErrorString(cudaError_t error)
{
    return describe(error)->text;
}

/* The handle, the version and the status strings. */
#include "api.h"

#include <pthread.h>
#include <stdlib.h>

struct cublasLtContext {
    struct cublasLtContext *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct cublasLtContext *handles;

static struct cublasLtContext **find_link(cublasLtHandle_t handle)
{
    struct cublasLtContext **link = &handles;
    while (*link && *link != handle)
        link = &(*link)->next;
    return link;
}

bool handle_is_live(cublasLtHandle_t handle)
{
    pthread_mutex_lock(&lock);
    bool live = *find_link(handle) != NULL;
    pthread_mutex_unlock(&lock);
    return live ? true : REFUSE(false, "the handle was never created, or has been destroyed");
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle)
{
    if (!handle)
        return CUBLAS_STATUS_INVALID_VALUE;
    if (!node_get()->has_driver || node_get()->device_count == 0)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    *handle = node_allocate(1, sizeof(struct cublasLtContext));
    pthread_mutex_lock(&lock);
    (*handle)->next = handles;
    handles = *handle;
    pthread_mutex_unlock(&lock);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle)
{
    if (!handle_is_live(handle))
        return CUBLAS_STATUS_NOT_INITIALIZED;
    pthread_mutex_lock(&lock);
    *find_link(handle) = handle->next;
    pthread_mutex_unlock(&lock);
    free(handle);
    return CUBLAS_STATUS_SUCCESS;
}

size_t cublasLtGetVersion(void)
{
    return CUBLAS_VER_MAJOR * 10000 + CUBLAS_VER_MINOR * 100 + CUBLAS_VER_PATCH;
}

cublasStatus_t cublasLtGetProperty(libraryPropertyType type, int *value)
{
    static const int parts[] = {
        [MAJOR_VERSION] = CUBLAS_VER_MAJOR,
        [MINOR_VERSION] = CUBLAS_VER_MINOR,
        [PATCH_LEVEL] = CUBLAS_VER_PATCH,
    };
    if (!value || (unsigned)type > PATCH_LEVEL)
        return CUBLAS_STATUS_INVALID_VALUE;
    *value = parts[type];
    return CUBLAS_STATUS_SUCCESS;
}

struct status_text {
    const char *name, *meaning;
};

#define STATUS(status, meaning) [status] = {#status, meaning}

static struct status_text describe(cublasStatus_t status)
{
    static const struct status_text texts[] = {
        STATUS(CUBLAS_STATUS_SUCCESS, "success"),
        STATUS(CUBLAS_STATUS_NOT_INITIALIZED, "there is no usable handle"),
        STATUS(CUBLAS_STATUS_ALLOC_FAILED, "out of memory"),
        STATUS(CUBLAS_STATUS_INVALID_VALUE, "an argument is invalid"),
        STATUS(CUBLAS_STATUS_ARCH_MISMATCH, "this GPU lacks a feature"),
        STATUS(CUBLAS_STATUS_MAPPING_ERROR, "device memory is out of reach"),
        STATUS(CUBLAS_STATUS_EXECUTION_FAILED, "the launch failed"),
        STATUS(CUBLAS_STATUS_INTERNAL_ERROR, "internal error"),
        STATUS(CUBLAS_STATUS_NOT_SUPPORTED, "not supported"),
        STATUS(CUBLAS_STATUS_LICENSE_ERROR, "no licence"),
    };
    if ((unsigned)status < sizeof texts / sizeof *texts && texts[status].name)
        return texts[status];
    return (struct status_text){"unknown status", "unknown status"};
}

const char *cublasLtGetStatusName(cublasStatus_t status)
{
    return describe(status).name;
}

const char *cublasLtGetStatusString(cublasStatus_t status)
{
    return describe(status).meaning;
}

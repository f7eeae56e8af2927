#include "kernels/attention/cudnn_api.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

/* It has all that we call. libcudnn.so only passes calls on, and aborts if it cannot. */
#define LIBRARY "libcudnn_graph.so.9"
/* The first with attention as one operation. */
enum { OLDEST = 91301 };

static struct cm_cudnn_api api;
static struct cm_error failure;

static void *find(void *library, const char *name)
{
    void *call = dlsym(library, name);
    if (!call)
        cm_error_set(&failure, LIBRARY " lacks %s", name);
    return call;
}

static void write_version(char *text, size_t size)
{
    size_t number = api.cudnnGetVersion();
    snprintf(text, size, "%zu.%zu.%zu", number / 10000, number / 100 % 100, number % 100);
}

static void load(void)
{
    void *library = dlopen(LIBRARY, RTLD_LAZY);
    if (!library) {
        cm_error_set(&failure, "cuDNN 9 could not be loaded: %s", dlerror());
        return;
    }
#define FIND(name) api.name = find(library, #name);
    CM_CUDNN_CALLS(FIND)
    if (api.cudnnGetVersion && api.cudnnGetVersion() < OLDEST) {
        char version[32];
        write_version(version, sizeof version);
        cm_error_set(&failure, "cuDNN is %s; this needs 9.13.1 or later", version);
    }
}

const struct cm_cudnn_api *cm_cudnn_load(struct cm_error *why)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (!cm_error_is_set(&failure))
        return &api;
    cm_error_set(why, "%s", failure.text);
    return NULL;
}

void cm_cudnn_version(char *text, size_t size)
{
    cm_cudnn_load(&(struct cm_error){0});
    if (api.cudnnGetVersion)
        write_version(text, size);
    else
        snprintf(text, size, "absent");
}

bool cm_cudnn_check(struct cm_cudnn_scope *scope, cudnnStatus_t status, const char *what)
{
    if (status != CUDNN_STATUS_SUCCESS) {
        char account[300] = "";
        scope->api->cudnnGetLastErrorString(account, sizeof account);
        account[strcspn(account, "\n")] = '\0';
        cm_error_set(&scope->error, "%s: %s%s%s", what, scope->api->cudnnGetErrorString(status),
                     account[0] ? ": " : "", account);
    }
    return !cm_error_is_set(&scope->error);
}

static cudnnBackendDescriptor_t create(struct cm_cudnn_scope *scope,
                                       cudnnBackendDescriptorType_t type)
{
    cudnnBackendDescriptor_t made;
    if (scope->count == CM_CUDNN_MOST_DESCRIPTORS)
        cm_error_set(&scope->error, "more than %d cuDNN descriptors", scope->count);
    if (cm_error_is_set(&scope->error) ||
        !cm_cudnn_check(scope, scope->api->cudnnBackendCreateDescriptor(type, &made),
                        "cudnnBackendCreateDescriptor"))
        return NULL;
    return scope->descriptors[scope->count++] = made;
}

cudnnBackendDescriptor_t cm_cudnn_make(struct cm_cudnn_scope *scope,
                                       cudnnBackendDescriptorType_t type, const char *type_name,
                                       const struct cm_cudnn_attribute *attributes, size_t count)
{
    cudnnBackendDescriptor_t made = create(scope, type);
    if (!made)
        return NULL;
    cudnnStatus_t status = CUDNN_STATUS_SUCCESS;
    for (const struct cm_cudnn_attribute *a = attributes; !status && a < attributes + count; a++)
        if (a->count)
            status =
                scope->api->cudnnBackendSetAttribute(made, a->name, a->type, a->count, a->values);
    if (!status)
        status = scope->api->cudnnBackendFinalize(made);
    return cm_cudnn_check(scope, status, type_name) ? made : NULL;
}

int cm_cudnn_get(struct cm_cudnn_scope *scope, cudnnBackendDescriptor_t from,
                 cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, int most,
                 void *values)
{
    int64_t count = 0;
    if (cm_error_is_set(&scope->error) ||
        !cm_cudnn_check(
            scope, scope->api->cudnnBackendGetAttribute(from, name, type, most, &count, values),
            "cudnnBackendGetAttribute"))
        return 0;
    return most > 0 && count > most ? most : (int)count;
}

/* cuDNN fills descriptors that the caller has created. */
int cm_cudnn_get_descriptors(struct cm_cudnn_scope *scope, cudnnBackendDescriptor_t from,
                             cudnnBackendAttributeName_t name, cudnnBackendDescriptorType_t type,
                             int most, cudnnBackendDescriptor_t *descriptors)
{
    for (int i = 0; i < most; i++)
        descriptors[i] = create(scope, type);
    return cm_cudnn_get(scope, from, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, most, descriptors);
}

void cm_cudnn_release(struct cm_cudnn_scope *scope, int kept)
{
    while (scope->count > kept)
        scope->api->cudnnBackendDestroyDescriptor(scope->descriptors[--scope->count]);
}

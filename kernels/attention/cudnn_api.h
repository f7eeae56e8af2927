/* cuDNN's backend interface, loaded at run time so that the program starts without it. */
#ifndef CM_CUDNN_API_H
#define CM_CUDNN_API_H

#include <clustermark/error.h>

#include <cudnn.h>

#define CM_CUDNN_CALLS(X)                                                                          \
    X(cudnnGetVersion)                                                                             \
    X(cudnnGetErrorString)                                                                         \
    X(cudnnGetLastErrorString)                                                                     \
    X(cudnnCreate)                                                                                 \
    X(cudnnDestroy)                                                                                \
    X(cudnnSetStream)                                                                              \
    X(cudnnBackendCreateDescriptor)                                                                \
    X(cudnnBackendDestroyDescriptor)                                                               \
    X(cudnnBackendSetAttribute)                                                                    \
    X(cudnnBackendGetAttribute)                                                                    \
    X(cudnnBackendFinalize)                                                                        \
    X(cudnnBackendExecute)

#define CM_CUDNN_MEMBER(name) __typeof__(name) *(name);
struct cm_cudnn_api {
    CM_CUDNN_CALLS(CM_CUDNN_MEMBER)
};

/* NULL, with the reason, if the library is absent or too old. It stays loaded. */
const struct cm_cudnn_api *cm_cudnn_load(struct cm_error *why);
/* "9.19.0", or "absent". */
void cm_cudnn_version(char *text, size_t size);

enum { CM_CUDNN_MOST_DESCRIPTORS = 256 };

/* Owns descriptors and keeps the first error, after which the calls below do nothing. */
struct cm_cudnn_scope {
    const struct cm_cudnn_api *api;
    struct cm_error error;
    int count;
    cudnnBackendDescriptor_t descriptors[CM_CUDNN_MOST_DESCRIPTORS];
};

/* One with a count of 0 is left unset. */
struct cm_cudnn_attribute {
    cudnnBackendAttributeName_t name;
    cudnnBackendAttributeType_t type;
    int64_t count;
    const void *values;
};

/* An attribute that is another descriptor, unless that is NULL. */
#define CM_CUDNN_LINK(name, descriptor)                                                            \
    {                                                                                              \
        name, CUDNN_TYPE_BACKEND_DESCRIPTOR, (descriptor) != NULL, &(descriptor)                   \
    }

/* A finalised descriptor with the attributes that follow its type, or NULL. */
#define CM_CUDNN_MAKE(scope, type, ...)                                                            \
    cm_cudnn_make(scope, type, #type, (const struct cm_cudnn_attribute[]){__VA_ARGS__},            \
                  sizeof((const struct cm_cudnn_attribute[]){__VA_ARGS__}) /                       \
                      sizeof(struct cm_cudnn_attribute))
cudnnBackendDescriptor_t cm_cudnn_make(struct cm_cudnn_scope *, cudnnBackendDescriptorType_t,
                                       const char *type_name, const struct cm_cudnn_attribute *,
                                       size_t count);

/* Both return how many they got, which is 0 after an error. */
int cm_cudnn_get(struct cm_cudnn_scope *, cudnnBackendDescriptor_t, cudnnBackendAttributeName_t,
                 cudnnBackendAttributeType_t, int most, void *values);
int cm_cudnn_get_descriptors(struct cm_cudnn_scope *, cudnnBackendDescriptor_t,
                             cudnnBackendAttributeName_t, cudnnBackendDescriptorType_t, int most,
                             cudnnBackendDescriptor_t *descriptors);

/* Unless `status` is success, keeps it with cuDNN's own account. True if there is no error. */
bool cm_cudnn_check(struct cm_cudnn_scope *, cudnnStatus_t status, const char *what);
/* Destroys the descriptors that were made after the first `kept`. */
void cm_cudnn_release(struct cm_cudnn_scope *, int kept);

#endif

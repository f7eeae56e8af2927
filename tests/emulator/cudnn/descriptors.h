/* cuDNN's backend descriptors: bags of attributes, which are checked against a table. */
#ifndef EMULATOR_CUDNN_DESCRIPTORS_H
#define EMULATOR_CUDNN_DESCRIPTORS_H

/* NVIDIA's declarations are all that the library exports. */
#pragma GCC visibility push(default)
#include <cudnn.h>
#pragma GCC visibility pop

#include "tests/emulator/node/node.h"

enum { MOST_ATTRIBUTES = 8 };

struct descriptor {
    cudnnBackendDescriptorType_t type;
    bool finalised;
    _Atomic int references; /* the caller's, other descriptors', and those of work on a stream */
    int count;
    struct attribute {
        cudnnBackendAttributeName_t name;
        cudnnBackendAttributeType_t type;
        int64_t count;
        void *values;
    } attributes[MOST_ATTRIBUTES];
};

struct descriptor *descriptor_new(cudnnBackendDescriptorType_t);
struct descriptor *descriptor_hold(struct descriptor *);
void descriptor_drop(struct descriptor *);
/* Copies the values, unchecked. */
void descriptor_put(struct descriptor *, cudnnBackendAttributeName_t, int64_t count,
                    const void *values);
/* As a descriptor is finalised: gives a heuristic its engines, and a plan its workspace. */
cudnnStatus_t add_results(struct descriptor *);

/* One that is not set has a count of 0. */
struct attribute attribute_of(const struct descriptor *, cudnnBackendAttributeName_t);
/* The first value of an integer, a boolean or an enumeration, or 0. */
int64_t number_of(const struct descriptor *, cudnnBackendAttributeName_t);
/* The first descriptor, or NULL. */
struct descriptor *link_of(const struct descriptor *, cudnnBackendAttributeName_t);

/* Keeps the reason for cudnnGetLastErrorString, and returns the status. */
cudnnStatus_t refuse(cudnnStatus_t, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif

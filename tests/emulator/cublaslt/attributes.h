/* Attributes of a descriptor, as a table of the fields of a struct. */
#ifndef EMULATOR_CUBLASLT_ATTRIBUTES_H
#define EMULATOR_CUBLASLT_ATTRIBUTES_H

#include "api.h"

/* A table ends with a row of zeros. */
struct attribute {
    const char *name;
    int id;
    size_t offset, size;
    bool modelled; /* if not, it can be set and read, but only its default can be used */
};

#define ATTRIBUTE(id, type, field, modelled)                                                       \
    {                                                                                              \
#id, id, offsetof(type, field), sizeof(((type *)0)->field), modelled                       \
    }

cublasStatus_t attribute_set(const struct attribute *table, void *descriptor, int id,
                             const void *value, size_t size);
cublasStatus_t attribute_get(const struct attribute *table, const void *descriptor, int id,
                             void *value, size_t size, size_t *written);

/* Aborts if an attribute that is not modelled differs from its default. */
void attribute_require_modelled(const struct attribute *table, const void *descriptor,
                                const void *defaults);

#endif

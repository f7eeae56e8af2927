#include "attributes.h"

#include <string.h>

static const struct attribute *find(const struct attribute *table, int id)
{
    for (; table->name; table++)
        if (table->id == id)
            return table;
    return REFUSE(NULL, "there is no attribute %d", id);
}

static bool has_size(const struct attribute *attribute, size_t size)
{
    if (size == attribute->size)
        return true;
    return REFUSE(false, "%s has %zu bytes, not %zu", attribute->name, attribute->size, size);
}

cublasStatus_t attribute_set(const struct attribute *table, void *descriptor, int id,
                             const void *value, size_t size)
{
    const struct attribute *attribute = find(table, id);
    if (!attribute || !descriptor || !value || !has_size(attribute, size))
        return CUBLAS_STATUS_INVALID_VALUE;
    memcpy((char *)descriptor + attribute->offset, value, size);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t attribute_get(const struct attribute *table, const void *descriptor, int id,
                             void *value, size_t size, size_t *written)
{
    const struct attribute *attribute = find(table, id);
    if (!attribute || !descriptor)
        return CUBLAS_STATUS_INVALID_VALUE;
    if (size == 0 ? !written : !value || !has_size(attribute, size))
        return CUBLAS_STATUS_INVALID_VALUE;
    if (size > 0)
        memcpy(value, (const char *)descriptor + attribute->offset, size);
    if (written)
        *written = attribute->size;
    return CUBLAS_STATUS_SUCCESS;
}

void attribute_require_modelled(const struct attribute *table, const void *descriptor,
                                const void *defaults)
{
    for (; table->name; table++)
        if (!table->modelled && memcmp((const char *)descriptor + table->offset,
                                       (const char *)defaults + table->offset, table->size))
            node_fatal("cuBLASLt: %s is not modelled", table->name);
}

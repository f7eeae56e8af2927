/* The driver's functions that a program can fetch through the runtime. */
#include "tests/emulator/cudart/runtime.h"
#include "tests/emulator/ptx/tensor_map.h"

#include <cuda.h>

_Static_assert(sizeof(struct tensor_map) <= sizeof(CUtensorMap), "a tensor map must fit");

enum { FIRST_VERSION_WITH_TENSOR_MAPS = 12000 };

/* 0 for the types that a copy converts or unpacks. */
static unsigned element_bytes(CUtensorMapDataType type)
{
    static const unsigned char bytes[] = {
        [CU_TENSOR_MAP_DATA_TYPE_UINT8] = 1,   [CU_TENSOR_MAP_DATA_TYPE_UINT16] = 2,
        [CU_TENSOR_MAP_DATA_TYPE_UINT32] = 4,  [CU_TENSOR_MAP_DATA_TYPE_INT32] = 4,
        [CU_TENSOR_MAP_DATA_TYPE_UINT64] = 8,  [CU_TENSOR_MAP_DATA_TYPE_INT64] = 8,
        [CU_TENSOR_MAP_DATA_TYPE_FLOAT16] = 2, [CU_TENSOR_MAP_DATA_TYPE_FLOAT32] = 4,
        [CU_TENSOR_MAP_DATA_TYPE_FLOAT64] = 8, [CU_TENSOR_MAP_DATA_TYPE_BFLOAT16] = 2,
    };
    return type < sizeof bytes ? bytes[type] : 0;
}

static CUresult refuse(const char *reason)
{
    node_report("cuTensorMapEncodeTiled: %s", reason);
    return CUDA_ERROR_INVALID_VALUE;
}

static CUresult describe_axes(struct tensor_map *map, const cuuint64_t *sizes,
                              const cuuint64_t *strides, const cuuint32_t *box,
                              const cuuint32_t *steps)
{
    for (int axis = 0; axis < map->rank; axis++) {
        if (!sizes[axis] || sizes[axis] > 1ULL << 32)
            return refuse("a size must be from 1 to 2^32");
        if (axis && (strides[axis - 1] % 16 || strides[axis - 1] >> 40))
            return refuse("a stride must be a multiple of 16 bytes, and below 2^40");
        if (!box[axis] || box[axis] > 256)
            return refuse("a side of the box must be from 1 to 256");
        if (!steps[axis] || steps[axis] > 8)
            return refuse("an element stride must be from 1 to 8");
        if (axis && steps[axis] != 1)
            node_fatal("cuTensorMapEncodeTiled: element strides are not modelled");
        map->sizes[axis] = sizes[axis];
        map->box[axis] = box[axis];
        if (axis)
            map->strides[axis] = strides[axis - 1];
    }
    uint64_t row_bytes = map->box[0] * map->strides[0], span = 16U << map->swizzle;
    if (row_bytes % 16)
        return refuse("a row of the box must be a multiple of 16 bytes");
    if (map->swizzle && row_bytes > span)
        return refuse("a row of the box must not be longer than the swizzle");
    if (map->swizzle && row_bytes < span)
        node_fatal("cuTensorMapEncodeTiled: rows shorter than the swizzle are not modelled");
    return CUDA_SUCCESS;
}

static CUresult encode_tiled(CUtensorMap *result, CUtensorMapDataType type, cuuint32_t rank,
                             void *address, const cuuint64_t *sizes, const cuuint64_t *strides,
                             const cuuint32_t *box, const cuuint32_t *steps,
                             CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                             CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill)
{
    if (node_get()->architecture < 90)
        return CUDA_ERROR_NOT_SUPPORTED;
    if (!element_bytes(type) || interleave || swizzle > CU_TENSOR_MAP_SWIZZLE_128B || fill)
        node_fatal(
            "cuTensorMapEncodeTiled: this type, interleave, swizzle or fill is not modelled");
    if (!result || (uintptr_t)result % TENSOR_MAP_ALIGNMENT)
        return refuse("the map must be aligned to 64 bytes");
    if (!rank || rank > MAX_RANK)
        return refuse("the rank must be from 1 to 5");
    if (!address || (uintptr_t)address % 16)
        return refuse("the tensor must be aligned to 16 bytes");
    if (promotion > CU_TENSOR_MAP_L2_PROMOTION_L2_256B)
        return refuse("there is no such L2 promotion");
    struct tensor_map map = {.address = (uintptr_t)address,
                             .strides = {element_bytes(type)},
                             .rank = rank,
                             .swizzle = swizzle,
                             .mark = TENSOR_MAP_MARK};
    CUresult error = describe_axes(&map, sizes, strides, box, steps);
    if (!error)
        memcpy(result, &map, sizeof map);
    return error;
}

EXPORTED cudaError_t cudaGetDriverEntryPointByVersion(const char *symbol, void **function,
                                                      unsigned version, unsigned long long flags,
                                                      enum cudaDriverEntryPointQueryResult *status)
{
    cudaError_t error = enter_driver();
    if (error || flags > cudaEnablePerThreadDefaultStream || version > CUDART_VERSION)
        return leave(error ? error : cudaErrorInvalidValue);
    if (strcmp(symbol, "cuTensorMapEncodeTiled"))
        node_fatal("the driver's %s is not modelled", symbol);
    bool exists = version >= FIRST_VERSION_WITH_TENSOR_MAPS;
    *function = exists ? (void *)encode_tiled : NULL;
    if (status)
        *status = exists ? cudaDriverEntryPointSuccess : cudaDriverEntryPointVersionNotSufficent;
    return leave(cudaSuccess);
}

#if CUDART_VERSION < 13000
cudaError_t cudaGetDriverEntryPoint(const char *symbol, void **function, unsigned long long flags,
                                    enum cudaDriverEntryPointQueryResult *status)
{
    return cudaGetDriverEntryPointByVersion(symbol, function, CUDART_VERSION, flags, status);
}
#endif

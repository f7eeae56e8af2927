/* What the persistent kernels for Hopper share: their tensor maps, and their order of tiles. */
#ifndef CM_PERSISTENT_CUH
#define CM_PERSISTENT_CUH

extern "C" {
#include <clustermark/device.h>
}
#include "kernels/counts.h"
#include "kernels/tile_wgmma.cuh"

static inline bool is_hopper(const cm_device_info *info, cm_error *why)
{
    return info->capability == 90 ||
           cm_error_set(why, "wgmma needs compute capability 9.0, not %d.%d", info->capability / 10,
                        info->capability % 10);
}

typedef decltype(&cuTensorMapEncodeTiled) map_encoder;

/* Through the runtime, so that the program starts without a driver. NULL is the device's error. */
static inline map_encoder find_map_encoder(cm_device *device)
{
    const char *name = "cuTensorMapEncodeTiled";
    void *function = NULL;
    cudaDriverEntryPointQueryResult found;
#if CUDART_VERSION >= 12050
    cudaError_t status =
        cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault, &found);
#else
    cudaError_t status = cudaGetDriverEntryPoint(name, &function, cudaEnableDefault, &found);
#endif
    if (status == cudaSuccess && found != cudaDriverEntryPointSuccess)
        status = cudaErrorSymbolNotFound;
    return cm_cuda_check(device, status, "looking up cuTensorMapEncodeTiled")
               ? (map_encoder)function
               : NULL;
}

/* Making a map only fills in 128 bytes on the host, so each launch makes its own. */
struct map_maker {
    cm_device *device;
    map_encoder encode;
    cm_dtype dtype;

    /*
     * Of a dense, row-major matrix whose rows start at multiples of 16 bytes, to be copied in
     * panels of at most 256 rows. False is the device's error.
     */
    bool make(CUtensorMap *map, const void *address, int64_t rows, int64_t columns,
              int panel_rows) const
    {
        const cuuint64_t sizes[] = {(cuuint64_t)columns, (cuuint64_t)rows, 1};
        const cuuint64_t strides[] = {2 * sizes[0], 2 * sizes[0] * sizes[1]};
        const cuuint32_t box[] = {PANEL, (cuuint32_t)panel_rows, 1}, steps[] = {1, 1, 1};
        CUtensorMapDataType type =
            dtype == CM_BF16 ? CU_TENSOR_MAP_DATA_TYPE_BFLOAT16 : CU_TENSOR_MAP_DATA_TYPE_FLOAT16;
        CUresult status =
            encode(map, type, 3, (void *)address, sizes, strides, box, steps,
                   CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                   CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
        /* The runtime gives the driver's errors the same numbers. */
        return cm_cuda_check(device, status, "cuTensorMapEncodeTiled");
    }
};

/* Tiles are taken in bands of rows, a column at a time, so that those in progress meet in L2. */
struct tile_order {
    unsigned rows, columns, band;

    __host__ __device__ unsigned count() const
    {
        return rows * columns;
    }

    /* The column is x, and the row y. */
    __device__ __forceinline__ int2 at(unsigned index) const
    {
        unsigned top = index / (band * columns) * band, within = index - top * columns;
        unsigned height = min(band, rows - top);
        return {(int)(within / height), (int)(top + within % height)};
    }
};

#endif

/*
 * Where the block scales of one matrix lie, a byte each, as Blackwell's tensor cores read them.
 * Tiles of 128 rows by 4 blocks follow each other along k, however the matrix itself is stored.
 * What a tile has beyond the matrix must be zero.
 */
#ifndef CM_GEMM_SCALES_H
#define CM_GEMM_SCALES_H

#include <clustermark/dtype.h>

enum { CM_SCALE_TILE_ROWS = 128, CM_SCALE_TILE_BLOCKS = 4 };

/* For a matrix with `blocks` to a row. */
CM_INLINE int64_t cm_scale_bytes(int64_t rows, int64_t blocks)
{
    return (rows + 127) / 128 * ((blocks + 3) / 4) * 512;
}

CM_INLINE int64_t cm_scale_index(int64_t row, int64_t block, int64_t blocks)
{
    int64_t tile = row / 128 * ((blocks + 3) / 4) + block / 4;
    return tile * 512 + row % 32 * 16 + row % 128 / 32 * 4 + block % 4;
}

#endif

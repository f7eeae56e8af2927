/* A rank's block of a 3D field, the 26 pieces of its surface, and the ways to exchange them. */
#ifndef CM_HALO_H
#define CM_HALO_H

#include <clustermark/comm.h>

/* Direction d points by d % 3 - 1 along x, d / 3 % 3 - 1 along y, and d / 9 - 1 along z. */
enum { CM_AXES = 3, CM_DIRECTIONS = 27, CM_NO_DIRECTION = 13 };

/* The field is the block with `width` ghost cells all round it. x runs fastest. */
struct cm_block {
    int nx, ny, nz, width;
};

struct cm_span {
    int first, count;
    int before; /* the cells of the pieces that lie before it along this axis */
};

/*
 * What travels in a direction: from the side of the sender's block that faces that way, to the
 * ghost cells on the opposite side of the receiver's.
 */
struct cm_piece {
    struct cm_span x, y, z;
    int64_t packed_at; /* the pieces are packed in the order of their directions */
};

CM_INLINE struct cm_span cm_span_of(int cells, int width, int step, bool ghosts)
{
    struct cm_span span = {width, cells, width};
    if (step < 0) {
        span.first = ghosts ? cells + width : width;
        span.count = width;
        span.before = 0;
    } else if (step > 0) {
        span.first = ghosts ? 0 : cells;
        span.count = width;
        span.before = width + cells;
    }
    return span;
}

CM_INLINE struct cm_piece cm_piece_of(const struct cm_block *block, int direction, bool ghosts)
{
    struct cm_piece piece = {cm_span_of(block->nx, block->width, direction % 3 - 1, ghosts),
                             cm_span_of(block->ny, block->width, direction / 3 % 3 - 1, ghosts),
                             cm_span_of(block->nz, block->width, direction / 9 - 1, ghosts), 0};
    int64_t row = block->nx + 2 * block->width, rows = block->ny + 2 * block->width;
    piece.packed_at =
        piece.z.before * rows * row +
        piece.z.count * (piece.y.before * row + (int64_t)piece.y.count * piece.x.before);
    if (direction > CM_NO_DIRECTION)
        piece.packed_at -= (int64_t)block->nx * block->ny * block->nz;
    return piece;
}

CM_INLINE int64_t cm_piece_cells(const struct cm_piece *piece)
{
    return (int64_t)piece->x.count * piece->y.count * piece->z.count;
}

/* The index in the field of the first cell of a piece's row y in its plane z. */
CM_INLINE int64_t cm_row_start(const struct cm_block *block, const struct cm_piece *piece, int y,
                               int z)
{
    int64_t row = block->nx + 2 * block->width, rows = block->ny + 2 * block->width;
    return ((piece->z.first + z) * rows + piece->y.first + y) * row + piece->x.first;
}

/* Copies the surface to `packed`, or with `unpack`, `packed` to the ghost cells. */
struct cm_packing {
    struct cm_block block;
    int element_bytes; /* 4 or 8 */
    bool unpack;
    void *field, *packed;
};
void cm_halo_pack_cpu(struct cm_stream *, const struct cm_packing *);
void cm_halo_pack_cuda(struct cm_stream *, const struct cm_packing *);

/* The same exchange by MPI's derived datatypes, which the case owns. NULL if it has failed. */
struct cm_halo_types *cm_halo_types_new(struct cm_case *, const struct cm_block *, enum cm_dtype,
                                        const int *neighbours);
void cm_halo_types_exchange(struct cm_case *, const struct cm_halo_types *, void *field);

#endif

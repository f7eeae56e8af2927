#include "collectives/fabric/halo.h"

/* Below this, waking the other threads costs more than they save. */
enum { SHARED_CELLS = 1 << 16 };

/* Inlined for each size of element, since the rows of a face across x are a cell or two long. */
static inline __attribute__((always_inline)) void
copy_plane(const struct cm_packing *call, const struct cm_piece *piece, int z, size_t element)
{
    enum { SHORT_ROW = 8 };
    size_t row = piece->x.count * element;
    size_t pitch = (call->block.nx + 2 * call->block.width) * element;
    char *field = (char *)call->field + cm_row_start(&call->block, piece, 0, z) * element;
    char *packed = (char *)call->packed + piece->packed_at * element + row * piece->y.count * z;
    char *to = call->unpack ? field : packed, *from = call->unpack ? packed : field;
    size_t to_pitch = call->unpack ? pitch : row, from_pitch = call->unpack ? row : pitch;
    if (piece->x.count > SHORT_ROW) {
        for (int y = 0; y < piece->y.count; y++)
            memcpy(to + y * to_pitch, from + y * from_pitch, row);
        return;
    }
    for (size_t at = 0; at < row; at += element)
        for (int y = 0; y < piece->y.count; y++)
            memcpy(to + y * to_pitch + at, from + y * from_pitch + at, element);
}

static void copy_pieces(const struct cm_packing *call)
{
    for (int direction = 0; direction < CM_DIRECTIONS; direction++) {
        if (direction == CM_NO_DIRECTION)
            continue;
        struct cm_piece piece = cm_piece_of(&call->block, direction, call->unpack);
#pragma omp for nowait
        for (int z = 0; z < piece.z.count; z++) {
            if (call->element_bytes == sizeof(double))
                copy_plane(call, &piece, z, sizeof(double));
            else
                copy_plane(call, &piece, z, sizeof(float));
        }
    }
}

static void run(const void *arguments)
{
    const struct cm_packing *call = arguments;
#pragma omp parallel if (cm_piece_of(&call->block, CM_DIRECTIONS - 1, false).packed_at >           \
                         SHARED_CELLS)
    copy_pieces(call);
}

void cm_halo_pack_cpu(struct cm_stream *stream, const struct cm_packing *call)
{
    cm_cpu_launch(stream, run, call, sizeof *call);
}

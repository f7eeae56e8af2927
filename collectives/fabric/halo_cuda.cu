extern "C" {
#include "collectives/fabric/halo.h"
}

static const unsigned THREADS = 256, MOST_BLOCKS = 1024;

/*
 * One launch for all the pieces, since each of 26 would cost more than its copy. A row of the grid
 * takes a piece, which has fewer than 2^31 cells. Neighbouring threads take neighbouring cells.
 */
template <typename T, bool UNPACK>
static __global__ void __launch_bounds__(THREADS)
    copy_pieces(cm_block block, T *__restrict__ field, T *__restrict__ packed)
{
    int direction = (int)blockIdx.y + (blockIdx.y >= CM_NO_DIRECTION);
    cm_piece piece = cm_piece_of(&block, direction, UNPACK);
    unsigned cells = (unsigned)cm_piece_cells(&piece), nx = piece.x.count, ny = piece.y.count;
    for (unsigned i = blockIdx.x * THREADS + threadIdx.x; i < cells; i += gridDim.x * THREADS) {
        int64_t at = cm_row_start(&block, &piece, (int)(i / nx % ny), (int)(i / nx / ny)) + i % nx;
        if (UNPACK)
            field[at] = packed[piece.packed_at + i];
        else
            packed[piece.packed_at + i] = field[at];
    }
}

template <typename T> static void launch(cudaStream_t stream, const cm_packing *call)
{
    int64_t blocks = 1;
    for (int direction = 0; direction < CM_NO_DIRECTION; direction++) {
        cm_piece piece = cm_piece_of(&call->block, direction, false);
        int64_t wanted = (cm_piece_cells(&piece) + THREADS - 1) / THREADS;
        blocks = wanted > blocks ? wanted : blocks;
    }
    dim3 grid(blocks < MOST_BLOCKS ? (unsigned)blocks : MOST_BLOCKS, CM_DIRECTIONS - 1);
    auto kernel = call->unpack ? copy_pieces<T, true> : copy_pieces<T, false>;
    kernel<<<grid, THREADS, 0, stream>>>(call->block, (T *)call->field, (T *)call->packed);
}

void cm_halo_pack_cuda(cm_stream *stream, const cm_packing *call)
{
    if (call->element_bytes == sizeof(uint64_t))
        launch<uint64_t>((cudaStream_t)stream->native, call);
    else
        launch<uint32_t>((cudaStream_t)stream->native, call);
    cm_cuda_check(stream->device, cudaGetLastError(), "the halo's packing kernel");
}

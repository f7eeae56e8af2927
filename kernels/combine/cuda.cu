extern "C" {
#include "kernels/combine/combine.h"
}
#include "kernels/counts.h"
#include "kernels/layers/row.cuh"

/* A thread has two packets of each of two rows in flight, which is 64 bytes. */
static const int THREADS = 256, PACKETS = 2, AT_ONCE = 2;

template <cm_dtype DTYPE, int N>
static __global__ void __launch_bounds__(THREADS) combine_rows(cm_combination p)
{
    auto at = own_tile<N, PACKETS>(p.tokens, p.width);
    const int32_t *places = p.places + at.row * p.terms;
    const float *gates = p.gates + at.row * p.terms;
    float sum[N * PACKETS] = {};
#pragma unroll 1
    for (int done = 0; done < p.terms; done += AT_ONCE) {
        held<DTYPE, N, PACKETS> row[AT_ONCE];
        float gate[AT_ONCE];
        CM_EACH (k, AT_ONCE) {
            int term = min(done + k, p.terms - 1);
            auto from = at.in_row(places[term]);
            from.present &= done + k < p.terms;
            row[k] = load<DTYPE>(from, p.rows);
            gate[k] = gates[term];
        }
        CM_EACH (i, AT_ONCE * at.SIZE)
            sum[i % at.SIZE] += gate[i / at.SIZE] * row[i / at.SIZE][i % at.SIZE];
    }
    store<DTYPE>(at, p.y, [&](int i) { return sum[i]; });
}

template <cm_dtype DTYPE, int N> static void launch(cm_stream *stream, const cm_combination &p)
{
    if (p.width % N != 0)
        return launch<DTYPE, 1>(stream, p);
    int64_t wanted = cm_pieces(p.width / N, PACKETS), tiles = cm_pieces(wanted, THREADS);
    unsigned threads = 32 * cm_pieces(wanted, 32 * tiles);
    unsigned blocks = p.tokens * cm_pieces(wanted, threads);
    combine_rows<DTYPE, N><<<blocks, threads, 0, (cudaStream_t)stream->native>>>(p);
}

void cm_combine_cuda(cm_stream *stream, const cm_combination *p)
{
    if (p->dtype == CM_FP32)
        launch<CM_FP32, 4>(stream, *p);
    else if (p->dtype == CM_FP16)
        launch<CM_FP16, 8>(stream, *p);
    else
        launch<CM_BF16, 8>(stream, *p);
    cm_cuda_check(stream->device, cudaGetLastError(), "combine_rows");
}

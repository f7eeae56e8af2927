#ifndef CM_LAYERS_EMBEDDING_CUH
#define CM_LAYERS_EMBEDDING_CUH

#include "kernels/layers/elementwise.cuh"

template <cm_dtype DTYPE, int N, int DEPTH>
static __global__ void __launch_bounds__(TILE_THREADS) embedding_forward(cm_layer_call call)
{
    auto at = own_tile<N, DEPTH>(call.layer.rows, call.layer.width);
    auto in_table = at.in_row(call.t.tokens[at.row]);
    in_table.present &= in_table.row >= 0;
    auto entry = load<DTYPE>(in_table, call.t.table);
    store<DTYPE>(at, call.t.y, [&](int i) { return entry[i]; });
}

/* The backward pass's workspace: the rows that use each token, in order, so that sums repeat. */
struct token_uses {
    int *allotted;      /* how much of the last two arrays has been given to tokens */
    int *count, *start; /* for each token */
    int *ticket;        /* for each row: how many of its token's rows were counted before it */
    int *unordered, *ordered;

    __host__ __device__ explicit token_uses(const cm_layer_call &call)
        : allotted((int *)call.t.workspace), count(allotted + 1), start(count + call.layer.vocab),
          ticket(start + call.layer.vocab), unordered(ticket + call.layer.rows),
          ordered(unordered + call.layer.rows)
    {
    }

    static int64_t bytes(const cm_layer &layer)
    {
        return 4 * (1 + 2 * layer.vocab + 3 * layer.rows);
    }
};

enum listing_step { COUNT_USES, ALLOT_ROOM, PLACE_USES, ORDER_USES, LISTING_STEPS };

/* A counting sort, with a thread for each row. `allotted` and `count` start as zero. */
static __global__ void __launch_bounds__(TILE_THREADS) list_uses(cm_layer_call call, int step)
{
    token_uses uses(call);
    int row = blockIdx.x * TILE_THREADS + threadIdx.x;
    int token = row < call.layer.rows ? call.t.tokens[row] : -1;
    if (token < 0)
        return;
    if (step == COUNT_USES) {
        uses.ticket[row] = atomicAdd(&uses.count[token], 1);
    } else if (step == ALLOT_ROOM) {
        if (uses.ticket[row] == 0)
            uses.start[token] = atomicAdd(uses.allotted, uses.count[token]);
    } else if (step == PLACE_USES) {
        uses.unordered[uses.start[token] + uses.ticket[row]] = row;
    } else {
        int start = uses.start[token], count = uses.count[token], earlier = 0;
#pragma unroll 8
        for (int i = 0; i < count; i++)
            earlier += uses.unordered[start + i] < row;
        uses.ordered[start + earlier] = row;
    }
}

/*
 * A team for each of the table's rows. To accumulate, there is one for each row of dy, and that of
 * a token's first ticket does its work.
 */
template <cm_dtype DTYPE, int N, int DEPTH, cm_dtype GRADIENT = DTYPE>
static __global__ void __launch_bounds__(TILE_THREADS) embedding_backward(cm_layer_call call)
{
    /* A common token's sum is the longest path, so it has several rows in flight. */
    const int AT_ONCE = 2;
    token_uses uses(call);
    bool accumulate = GRADIENT == CM_FP32 && call.t.accumulate;
    auto at = own_tile<N, DEPTH>(accumulate ? call.layer.rows : call.layer.vocab, call.layer.width);
    if (accumulate) {
        int token = call.t.tokens[at.row];
        if (token < 0 || uses.ticket[at.row] != 0)
            return;
        at.row = token;
    }
    int count = uses.count[at.row], start = count ? uses.start[at.row] : 0;
    float sum[N * DEPTH] = {};
#pragma unroll 1
    for (int done = 0; done < count; done += AT_ONCE) {
        held<DTYPE, N, DEPTH> dy[AT_ONCE];
        CM_EACH (k, AT_ONCE) {
            auto use = at.in_row(uses.ordered[start + min(done + k, count - 1)]);
            use.present &= done + k < count;
            dy[k] = load<DTYPE>(use, call.t.dy);
        }
        CM_EACH (i, AT_ONCE * at.SIZE)
            sum[i % at.SIZE] += dy[i / at.SIZE][i % at.SIZE];
    }
    auto before = at;
    before.present &= accumulate;
    auto earlier = load<GRADIENT>(before, call.t.dtable);
    store<GRADIENT>(at, call.t.dtable,
                    [&](int i) { return accumulate ? earlier[i] + sum[i] : sum[i]; });
}

#endif

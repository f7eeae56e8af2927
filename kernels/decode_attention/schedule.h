/* What a schedule holds: a header, then its pieces, and from `merges_at` on its merges. */
#ifndef CM_DECODE_SCHEDULE_H
#define CM_DECODE_SCHEDULE_H

#include "kernels/decode_attention/decode.h"

enum { CM_DECODE_MOST_ROWS = 64 };

/*
 * Some queries against a range of one KV head's keys. That head's queries are numbered through the
 * batch as rows, so the rows of a piece of the prefix may belong to many requests.
 */
struct cm_decode_piece {
    int32_t kv_head, first_row, rows;
    int32_t first_key, end_key;
    int32_t partial; /* its first row in the workspace, or -1 if it has all its rows' keys */
};

/* Rows of the workspace. Each is normalised, and its log-sum-exp is to base 2. */
struct cm_decode_partials {
    int32_t first, count, stride;
};

struct cm_decode_merge {
    int32_t query; /* request x heads + head */
    struct cm_decode_partials prefix, own;
};

/* The header's words. Worker w has the pieces from word STARTS + w to the next word. */
enum { CM_DECODE_MERGE_COUNT, CM_DECODE_STARTS };

CM_INLINE int64_t cm_decode_pieces_at(int workers)
{
    return CM_DECODE_STARTS + workers + 1;
}

CM_INLINE int cm_decode_query(int heads, int group, int kv_head, int row)
{
    return row / group * heads + kv_head * group + row % group;
}

/* The index-th of a merge's rows. */
CM_INLINE int cm_decode_partial(const struct cm_decode_merge *merge, int index)
{
    int own = index - merge->prefix.count;
    return own < 0 ? merge->prefix.first + index * merge->prefix.stride
                   : merge->own.first + own * merge->own.stride;
}

#endif

#include "kernels/host_copy/host_copy.h"

enum { PARALLEL_ROWS = 2048 };

static void move_rows(const void *arguments)
{
    const struct cm_row_gather x = *(const struct cm_row_gather *)arguments;
#pragma omp parallel for schedule(static) firstprivate(x) if (x.rows > PARALLEL_ROWS)
    for (int64_t turn = 0; turn < x.rows; turn++) {
        int64_t start = turn * x.step % x.rows * CM_ROW_BYTES;
        memcpy((char *)x.to + start, (const char *)x.from + start,
               x.bytes - start < CM_ROW_BYTES ? x.bytes - start : CM_ROW_BYTES);
    }
}

static void gather(struct cm_stream *stream, const struct cm_row_gather *rows)
{
    cm_cpu_launch(stream, move_rows, rows, sizeof *rows);
}

const struct cm_host_copy_impl cm_host_copy_memcpy = {{"memcpy", CM_CPU, .repeatable = true},
                                                      gather};

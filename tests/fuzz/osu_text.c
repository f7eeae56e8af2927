#include "config.h"

#include "tests/fuzz/logs.h"

/* The first byte chooses how far into a test the rest begins, so that no corpus is needed. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const starts[] = {
        "",
        "# OSU MPI",
        "# OSU MPI Allgather Latency Test v7.4\n# Size Avg Latency(us)",
        "[1,0]<stdout>:# OSU MPI-CUDA Bandwidth Test v5.6\n[1,0]<stdout>:# Size Bandwidth (MB/s)\n",
    };
    return size ? import_bytes(starts[*data % CM_LENGTH(starts)], data + 1, size - 1, "scatter")
                : 0;
}

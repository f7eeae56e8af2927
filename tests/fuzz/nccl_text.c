#include "config.h"

#include "tests/fuzz/logs.h"

/* The first byte chooses how far into a test the rest begins, so that no corpus is needed. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const starts[] = {
        "",
        "# nThread 1 nGpus 1 minBytes 8 maxBytes 1024 step: 2(factor)\n"
        "#  Rank 0 Group 0 Pid 1 on a device 0 [0x07] G\n",
        "# Collective test starting: alltoall_perf\n"
        "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n"
        "64 8 float none -1 1.00 0.06 0.03 0 1.00 0.06 0.03 ",
        "0: # size count    type time algbw busbw error time algbw busbw error\n0: 64 8 float",
    };
    return size ? import_bytes(starts[*data % CM_LENGTH(starts)], data + 1, size - 1, "gather") : 0;
}

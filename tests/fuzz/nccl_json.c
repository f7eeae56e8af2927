#include "config.h"

#include "tests/fuzz/logs.h"

/* The first byte chooses where in a document the rest begins. It need not end: a cut one is read.
 */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const starts[] = {
        "",
        "{\"version\":3,\"args\":[\"all_gather_perf\"",
        "{\"version\":3,\"args\":[],\"config\":{\"ngpus\":2,\"devices\":[{\"rank\":0,",
        "{\"version\":3,\"results\":[{\"size\":8,\"count\":2,\"type\":\"float\",\"out_of_place\":{"
        "\"time\":1,\"alg_bw\":0.008,\"bus_bw\":0.008,",
    };
    return size ? import_bytes(starts[*data % CM_LENGTH(starts)], data + 1, size - 1, "reduce") : 0;
}

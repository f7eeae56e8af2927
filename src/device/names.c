#include <clustermark/device.h>

#define DTYPES                                                                                     \
    "fp64", "fp32", "tf32", "fp16", "bf16", "fp8_e4m3", "fp8_e5m2", "mxfp8", "nvfp4", "int8"

const char *const cm_backend_names[] = {"cpu", "cuda", NULL};
const char *const cm_isa_names[] = {"portable", "avx2", "avx512", NULL};
const char *const cm_dtype_names[] = {DTYPES, NULL};
const char *const cm_element_names[] = {DTYPES,  "uint8",  "int32", "uint32",
                                        "int64", "uint64", NULL};

#include <clustermark/device.h>

const char *const cm_backend_names[] = {"cpu", "cuda", NULL};
const char *const cm_isa_names[] = {"portable", "avx2", "avx512", NULL};
const char *const cm_dtype_names[] = {"fp64", "fp32", "tf32", "fp16", "bf16", NULL};
const char *const cm_element_names[] = {"fp64",     "fp32",     "tf32",   "fp16",  "bf16",
                                        "fp8_e4m3", "fp8_e5m2", "int8",   "uint8", "int32",
                                        "uint32",   "int64",    "uint64", NULL};

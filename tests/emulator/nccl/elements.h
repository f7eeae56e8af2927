/* NCCL's data types and built-in reductions. */
#ifndef EMULATOR_NCCL_ELEMENTS_H
#define EMULATOR_NCCL_ELEMENTS_H

#include "api.h"

/* Bytes; 0 for what is not a type. */
size_t type_size(ncclDataType_t type);

const char *type_name(ncclDataType_t type);
bool type_is_fp8(ncclDataType_t type);
const char *reduction_name(ncclRedOp_t reduction);

void multiply_elements(void *elements, size_t count, ncclDataType_t type, const void *scalar);

/* Combines the inputs in order, rounding to the type at each step as a ring does. The output may
 * be one of them. */
void reduce_elements(void *output, const void *const *inputs, int input_count, size_t count,
                     ncclDataType_t type, ncclRedOp_t reduction);

#endif

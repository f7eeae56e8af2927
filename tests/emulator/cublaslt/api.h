/* NVIDIA's declarations, which are all that the library exports. */
#ifndef EMULATOR_CUBLASLT_API_H
#define EMULATOR_CUBLASLT_API_H

#pragma GCC visibility push(default)
#include <cublasLt.h>
#pragma GCC visibility pop

#include "tests/emulator/node/node.h"

/* Prints the reason and yields the status. */
#define REFUSE(status, ...) (node_report("cuBLASLt: " __VA_ARGS__), (status))

/* False, with a message, unless the handle is live. */
bool handle_is_live(cublasLtHandle_t handle);

#endif

/* The operators that a caller makes: a sum of inputs that each rank multiplies by its own scalar.
 */
#ifndef EMULATOR_NCCL_OPERATORS_H
#define EMULATOR_NCCL_OPERATORS_H

#include "call.h"

/* What every such operator becomes in a signature, since handles differ between ranks. */
#define PREMULTIPLIED_SUM ncclNumOps

/* If the call names one, takes its scalar, which the caller may then destroy. */
ncclResult_t operators_resolve(struct call *call);

#endif

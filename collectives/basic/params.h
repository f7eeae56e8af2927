/*
 * Rows of the basic collectives' parameter tables. A sweep varies the last fastest, so those that
 * need a new communicator go first, and the size goes last.
 */
#ifndef CM_BASIC_PARAMS_H
#define CM_BASIC_PARAMS_H

#include "collectives/comm/comms.h"

extern const char *const cm_op_names[], *const cm_root_names[], *const cm_registration_names[];
/* The first of each leaves the choice to NCCL. */
extern const char *const cm_algorithm_names[], *const cm_protocol_names[];

/* clang-format off */
#define CM_ALGORITHM_PARAMS                                                                        \
    {"nccl_algo", CM_CHOICE, "auto", .help = "NCCL's algorithm, on a new communicator",            \
     .choices = cm_algorithm_names},                                                               \
    {"nccl_proto", CM_CHOICE, "auto", .help = "NCCL's protocol, on a new communicator",            \
     .choices = cm_protocol_names}
#define CM_ELEMENT_PARAM                                                                           \
    {"dtype", CM_CHOICE, "fp32", .help = "element type", .choices = cm_element_names,              \
     .excluded = 1u << CM_TF32 | CM_BLOCK_SCALED_DTYPES}
#define CM_OP_PARAM                                                                                \
    {"op", CM_CHOICE, "sum", .help = "the reduction; premulsum first doubles odd ranks' inputs",   \
     .choices = cm_op_names}
#define CM_ROOT_PARAM                                                                              \
    {"root", CM_NUMBER, "0", .help = "a rank of the group, or last", .choices = cm_root_names,     \
     .min = 0, .max = INT32_MAX}
#define CM_GRAPH_PARAM                                                                             \
    {"graph", CM_BOOLEAN, "false", .help = "launch each sample's iterations as one CUDA graph"}
#define CM_BUFFER_PARAMS                                                                           \
    {"in_place", CM_BOOLEAN, "false", .help = "send and receive in one buffer"},                   \
    CM_GRAPH_PARAM,                                                                                \
    {"register", CM_CHOICE, "none", .help = "how the buffers are registered with NCCL",            \
     .choices = cm_registration_names},                                                            \
    {"size", CM_BYTES, "4M", "256M", "bytes in the larger buffer, rounded down as nccl-tests does"}
/* clang-format on */

/* For the collectives that are sends and receives, and that have no root. */
extern const struct cm_param cm_transfer_params[];
/* For those with a root; and for those that reduce, without one. */
extern const struct cm_param cm_rooted_transfer_params[], cm_reduction_params[];

#endif

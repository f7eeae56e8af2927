#include "collectives/basic/params.h"

const char *const cm_op_names[] = {"sum", "prod", "max", "min", "avg", "premulsum", NULL};
const char *const cm_root_names[] = {"last", NULL};
const char *const cm_registration_names[] = {"none", "local", "symmetric", NULL};
/* NCCL takes them in any letter case. */
const char *const cm_algorithm_names[] = {
    "auto", "ring", "tree", "collnetdirect", "collnetchain", "nvls", "nvlstree", "pat", NULL};
const char *const cm_protocol_names[] = {"auto", "ll", "ll128", "simple", NULL};

const struct cm_param cm_transfer_params[] = {
    CM_COMM_PARAM, CM_GROUP_PARAM, CM_ELEMENT_PARAM, CM_BUFFER_PARAMS, {0},
};

const struct cm_param cm_rooted_transfer_params[] = {
    CM_COMM_PARAM, CM_GROUP_PARAM, CM_ELEMENT_PARAM, CM_ROOT_PARAM, CM_BUFFER_PARAMS, {0},
};

const struct cm_param cm_reduction_params[] = {
    CM_COMM_PARAM,
    CM_GROUP_PARAM,
    CM_ALGORITHM_PARAMS,
    CM_ELEMENT_PARAM,
    CM_OP_PARAM,
    CM_BUFFER_PARAMS,
    {0},
};

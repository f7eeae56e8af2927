/* NCCL's configuration files, which supply the settings that the environment lacks. */
#ifndef CM_NCCL_CONFIG_H
#define CM_NCCL_CONFIG_H

#include <jansson.h>

/*
 * Those that this version (22809 for 2.28.9) will read, in order, as {PATH: {NAME: VALUE}}.
 * The caller has the reference. It may hold secrets.
 */
json_t *cm_nccl_config_files(int version);

/* The value that NCCL will use, or NULL. */
const char *cm_nccl_setting(json_t *files, const char *name);

#endif

/* The rest of NCCL's functions. They take their arguments unseen, so its header is left out. */
#include "tests/emulator/node/node.h"

#define NOT_MODELLED(name)                                                                         \
    __attribute__((visibility("default"))) void name(void)                                         \
    {                                                                                              \
        node_fatal(#name " is not modelled");                                                      \
    }

NOT_MODELLED(ncclCommInitRankScalable)
NOT_MODELLED(ncclCommRevoke)
NOT_MODELLED(ncclCommShrink)
NOT_MODELLED(ncclDevCommCreate)
NOT_MODELLED(ncclDevCommDestroy)
NOT_MODELLED(ncclGroupSimulateEnd)

/* How NCCL reaches the other ranks, as its log tells it. It has no call that would say. */
#ifndef CM_NCCL_ROUTE_H
#define CM_NCCL_ROUTE_H

#include <stdbool.h>

/* Start it zeroed. What the log has not said is empty. */
struct cm_nccl_route {
    char network[32];  /* "IB", "Socket", or a plug-in's name */
    char plugin[64];   /* one that was loaded, whether or not it is used, with its interface */
    char library[200]; /* the plug-in's file */
    char provider[32]; /* libfabric's */
    char ib_devices[400], socket_devices[200];
    char obstacle[160]; /* the first complaint about InfiniBand or a plug-in */
    /* This rank's connections so far. */
    int p2p, shm, net, gpu_direct;
};

/* Takes in a line of the log, without its end. */
void cm_nccl_route_read(struct cm_nccl_route *, const char *line);

/* Whether the network is a plug-in's, and whether it is TCP, with a plug-in or without. */
bool cm_nccl_uses_plugin(const struct cm_nccl_route *);
bool cm_nccl_uses_sockets(const struct cm_nccl_route *);

#endif

/* The CPU back end's `evict`, on the architectures that let a program do that. */
#ifndef CM_CPU_CACHE_H
#define CM_CPU_CACHE_H

#include <clustermark/device.h>

#if defined __x86_64__ || defined __aarch64__
void cm_cpu_evict(struct cm_stream *, const void *data, size_t bytes);
#define CM_CPU_EVICT cm_cpu_evict
#else
#define CM_CPU_EVICT NULL
#endif

#endif

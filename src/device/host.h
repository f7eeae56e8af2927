/* What Linux says of this process's CPUs and memory. */
#ifndef CM_HOST_H
#define CM_HOST_H

#include <clustermark/device.h>

enum { CM_MAX_CPUS = 4096 };

/* Sets allowed[cpu] to 1 for each CPU that the process may use, and to 0 for the others. */
void cm_host_cpus(int allowed[CM_MAX_CPUS]);
/* Confines every thread of the process to these CPUs, as it will those that they start. */
bool cm_host_bind(const int cpus[CM_MAX_CPUS]);
/* The lowest-numbered hardware thread of a CPU's core. */
int cm_host_core_of(int cpu);
/* The NUMA node that holds all the allowed CPUs, or -1. */
int cm_host_numa_node(void);
/* The size of all the last-level caches that the allowed CPUs reach. */
int64_t cm_host_cache_bytes(void);
/* What each of so many ranks may allocate, without swapping or passing a control group's limit. */
int64_t cm_host_share_bytes(int ranks);
/* What this process has in memory, once its heap has given back what is free. */
int64_t cm_host_resident_bytes(void);
/* Whether another thread of this process is running, or ready to. */
bool cm_host_has_busy_thread(void);
void cm_host_model(char *name, size_t size);
/* The widest that the CPU has, or CLUSTERMARK_ISA. */
bool cm_host_isa(enum cm_isa *, struct cm_error *);

#endif

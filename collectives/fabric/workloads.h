/* For registry.c. */
#define CM_FABRIC_WORKLOADS(X)

/* NCCL's log (NCCL_DEBUG), and the choice of network that it tells of. No data takes that route. */
#ifndef EMULATOR_NCCL_LOG_H
#define EMULATOR_NCCL_LOG_H

#include "comm.h"

/* The header's, or EMULATOR_NCCL_VERSION. */
int log_version(void);

/* Reads the configuration files into the environment and opens the log, the first time. */
void log_start(void);

/* As a rank begins to join a communicator. */
void log_init(int rank);

/* At each launch. NCCL connects on first use, and says then how it reaches a peer. */
void log_connections(const struct ncclComm *comm);

#endif

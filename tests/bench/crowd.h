/* Stands between the runner and MPI: counts its calls, and can make one rank seem to lead many. */
#ifndef CM_CROWD_H
#define CM_CROWD_H

/* The collectives that this rank has taken part in. */
extern long crowd_collectives;
/* While this is above 0, the leader's gathers and receives are answered for so many ranks. */
extern int crowd_ranks;

#endif

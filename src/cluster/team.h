/*
 * A set of ranks that agree with each other, over an MPI communicator that no workload uses.
 * Every call that takes a team is collective over it and blocks. Its rank 0 is the leader.
 * An MPI error ends the job.
 */
#ifndef CM_TEAM_H
#define CM_TEAM_H

#include <clustermark/comm.h>

struct cm_team {
    int rank, ranks;
    int mpi_handle;
    bool without_mpi;
};

/* This process alone. Its calls use no MPI, so it serves where that has not been started. */
extern const struct cm_team cm_lone_team;

/* Starts MPI, and gives the team of all ranks. */
struct cm_team cm_cluster_start(void);
/* Collective over all ranks: the watchdog is now this team's. Those that are left out give NULL. */
void cm_cluster_narrow(const struct cm_team *);
/* Collective over all ranks, after that. Sleeps until all have come, and gives the highest status.
 */
int cm_cluster_rejoin(const struct cm_team *world, bool left_out, int status);
/* --timeout, or its default. */
double cm_cluster_timeout_s(void);
/* Ends MPI once the leader has come this far, so that its output is complete. */
void cm_cluster_stop(struct cm_team *world);
/* The first line of the loaded library's description of itself. */
void cm_mpi_version(char *text, size_t size);
/* This process's rank as the launcher's environment gives it, for verbs that do not start MPI. */
int cm_launcher_rank(void);
/* How often Slurm has requeued this job. */
int cm_slurm_restarts(void);
enum { CM_HOST_BYTES = 65 }; /* Linux's longest name, and its end */
const char *cm_host_name(void);

/* Ranks of one colour (not negative) form a team, in their present order. */
struct cm_team cm_team_split(const struct cm_team *, int colour);
/* Those that share this rank's memory. */
struct cm_team cm_team_split_by_node(const struct cm_team *);
void cm_team_free(struct cm_team *);

void cm_team_barrier(const struct cm_team *);
void cm_team_broadcast(const struct cm_team *, void *data, size_t bytes, int from);
/* Replaces `*text`, which may be NULL, with a copy of the leader's that the caller frees. */
void cm_team_broadcast_text(const struct cm_team *, char **text);

/* In place, element by element. A sum passes NaN on; a maximum must be given none. */
void cm_team_max(const struct cm_team *, double *values, int count);
void cm_team_sum(const struct cm_team *, double *values, int count);
/* The sum of the lower ranks' counts. */
int cm_team_count_before(const struct cm_team *, int count);
/* The lowest rank that gives the same name (by its first 255 bytes), in a step for each name. */
int cm_team_first_named(const struct cm_team *, const char *name);
/* The lowest rank whose condition holds, or -1. */
int cm_team_first(const struct cm_team *, bool condition);
/* Whether no rank has an error. If one has, all get the lowest such rank's. */
bool cm_team_agree(const struct cm_team *, struct cm_error *);

/* The leader gets each rank's `bytes`, in order, to free; the others get NULL. */
void *cm_team_gather(const struct cm_team *, const void *data, size_t bytes);

/*
 * The leader's `visit` sees each rank's bytes in turn; they may differ in length. The leader holds
 * one slab at a time: a few MiB, or one rank's data where that is more.
 */
typedef void cm_team_visit(void *context, int rank, const void *data, size_t bytes);
void cm_team_collect(const struct cm_team *, const void *data, size_t bytes, cm_team_visit *,
                     void *context);

/* Not collective: lets MPI's outstanding work move on while this rank waits for its device. */
void cm_team_progress(const struct cm_team *);

struct cm_bootstrap cm_team_bootstrap(const struct cm_team *);

#endif

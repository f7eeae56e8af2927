/* Starting and ending MPI in good order, under the watchdog. */
#include "config.h"

#include "src/cluster/team.h"

#include "src/cluster/ending.h"
#include "src/cluster/launcher.h"
#include "src/cluster/watchdog.h"
#include "src/support/text.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

const char *cm_host_name(void)
{
    static char name[128];
    if (!name[0] && gethostname(name, sizeof name - 1) != 0)
        cm_copy_text(name, sizeof name, "unknown");
    return name;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature. */
static void on_error(MPI_Comm *comm, int *code, ...)
{
    (void)comm;
    char text[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Error_string(*code, text, &length);
    cm_abort("%s", text);
}

/*
 * New communicators inherit the handler. A call that has none, as on a type or an operator, raises
 * its error on the world up to MPI 3.1, and on MPI_COMM_SELF from 4.0.
 */
static void handle_errors(void)
{
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(on_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    MPI_Errhandler_free(&handler);
}

struct cm_team cm_cluster_start(void)
{
    cm_host_name();
    cm_catch_signals();
    cm_watch_phase("MPI_Init");
    cm_deadline_start();
    cm_launcher_prepare();

    /* CPU streams and the watchdog call MPI from their own threads. */
    int provided, world_rank;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    cm_ending_set_rank(world_rank);
    cm_watch_phase("MPI's first messages");
    if (provided < MPI_THREAD_MULTIPLE)
        cm_abort("this MPI does not provide MPI_THREAD_MULTIPLE. MVAPICH2 needs "
                 "MV2_ENABLE_AFFINITY=0 for it, and Cray's MPICH_MAX_THREAD_SAFETY=multiple");
    handle_errors();

    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    struct cm_team world = {.rank = world_rank, .mpi_handle = MPI_Comm_c2f(comm)};
    MPI_Comm_size(comm, &world.ranks);
    cm_roll_call_start(&world);
    cm_watch_phase("the start");
    return world;
}

void cm_cluster_narrow(const struct cm_team *team)
{
    cm_roll_call_stop();
    if (team) {
        cm_ending_set_rank(team->rank);
        cm_roll_call_start(team);
    }
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it does not know MPI_Test. */
int cm_cluster_rejoin(const struct cm_team *world, bool left_out, int status)
{
    enum { NAP_US = 20000 };
    MPI_Request request;
    int done;
    cm_watch_safe_phase("the end");
    fflush(NULL);
    enum cm_watch_state before = cm_watch_state(CM_AGREEING);
    MPI_Iallreduce(MPI_IN_PLACE, &status, 1, MPI_INT, MPI_MAX, MPI_Comm_f2c(world->mpi_handle),
                   &request);
    while (MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done) {
        usleep(NAP_US);
        /* The others' watchdogs end the job if they hang. */
        if (left_out)
            cm_watch_progress();
    }
    cm_watch_state(before);
    return status;
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

void cm_cluster_stop(struct cm_team *world)
{
    cm_watch_safe_phase("the end");
    fflush(NULL);
    cm_team_barrier(world);
    cm_watch_safe_phase("MPI_Finalize");
    cm_roll_call_stop();
    cm_team_free(world);
    cm_ending_set_rank(-1);
    MPI_Finalize();
    cm_deadline_stop();
}

void cm_mpi_version(char *text, size_t size)
{
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    MPI_Get_library_version(version, &length);
    version[strcspn(version, ",\n")] = '\0';
    /* MPICH's has a tab. */
    for (char *tab = version; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    cm_copy_text(text, size, version);
}

int cm_launcher_rank(void)
{
    static const char *const names[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK",
                                        "SLURM_PROCID"};
    for (int i = 0; i < CM_LENGTH(names); i++) {
        const char *value = getenv(names[i]);
        if (value)
            return (int)strtol(value, NULL, 10);
    }
    return 0;
}

int cm_slurm_restarts(void)
{
    const char *count = getenv("SLURM_RESTART_COUNT");
    return count ? (int)strtol(count, NULL, 10) : 0;
}

/* Starting and ending MPI, in good order or otherwise. */
#include "config.h"

#include "src/cluster/team.h"

#include "src/support/text.h"

#include <mpi.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* -1 unless MPI is up. */
static int world_rank = -1;

const char *cm_host_name(void)
{
    static char name[128];
    if (!name[0] && gethostname(name, sizeof name - 1) != 0)
        cm_copy_text(name, sizeof name, "unknown");
    return name;
}

void cm_abort(const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (world_rank >= 0) {
        cm_say("rank %d on %s ends the job: %s", world_rank, cm_host_name(), text);
        MPI_Abort(MPI_COMM_WORLD, CM_EXIT_INCOMPLETE);
    } else {
        cm_say("%s", text);
    }
    _exit(CM_EXIT_INCOMPLETE);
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

struct cm_team cm_cluster_start(void)
{
    /* CPU streams call MPI from their own threads. */
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    cm_host_name();
    if (provided < MPI_THREAD_MULTIPLE)
        cm_abort("this MPI does not provide MPI_THREAD_MULTIPLE");

    MPI_Comm comm;
    MPI_Errhandler handler;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_create_errhandler(on_error, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);

    struct cm_team world = {.rank = world_rank, .mpi_handle = MPI_Comm_c2f(comm)};
    MPI_Comm_size(comm, &world.ranks);
    return world;
}

void cm_cluster_stop(struct cm_team *world)
{
    fflush(NULL);
    cm_team_barrier(world);
    cm_team_free(world);
    MPI_Finalize();
    world_rank = -1;
}

void cm_mpi_version(char *text, size_t size)
{
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    MPI_Get_library_version(version, &length);
    version[strcspn(version, ",\n")] = '\0';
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

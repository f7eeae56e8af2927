#include "config.h"

#include "src/cluster/team.h"

#include "src/cluster/watch.h"
#include "src/support/text.h"

#include <limits.h>
#include <mpi.h>
#include <stdlib.h>

enum { SLAB_BYTES = 8 << 20, COLLECT_TAG = 1 };

const struct cm_team cm_lone_team = {.ranks = 1, .without_mpi = true};

/* An MPI call in which this rank waits for others, and so is not to be blamed. */
#define WAITING(call)                                                                              \
    do {                                                                                           \
        enum cm_watch_state before = cm_watch_state(CM_AGREEING);                                  \
        call;                                                                                      \
        cm_watch_state(before);                                                                    \
    } while (0)

static MPI_Comm comm_of(const struct cm_team *team)
{
    return MPI_Comm_f2c(team->mpi_handle);
}

static struct cm_team team_of(MPI_Comm comm)
{
    struct cm_team team = {.mpi_handle = MPI_Comm_c2f(comm)};
    MPI_Comm_rank(comm, &team.rank);
    MPI_Comm_size(comm, &team.ranks);
    return team;
}

static int count_of(size_t bytes)
{
    if (bytes > INT_MAX)
        cm_abort("%zu bytes are too many for one message", bytes);
    return (int)bytes;
}

struct cm_team cm_team_split(const struct cm_team *team, int colour)
{
    if (team->without_mpi)
        return *team;
    MPI_Comm comm;
    WAITING(MPI_Comm_split(comm_of(team), colour, team->rank, &comm));
    return team_of(comm);
}

struct cm_team cm_team_split_by_node(const struct cm_team *team)
{
    if (team->without_mpi)
        return *team;
    MPI_Comm comm;
    WAITING(
        MPI_Comm_split_type(comm_of(team), MPI_COMM_TYPE_SHARED, team->rank, MPI_INFO_NULL, &comm));
    return team_of(comm);
}

void cm_team_free(struct cm_team *team)
{
    if (team->without_mpi)
        return;
    MPI_Comm comm = comm_of(team);
    MPI_Comm_free(&comm);
}

void cm_team_barrier(const struct cm_team *team)
{
    if (team->without_mpi)
        return;
    WAITING(MPI_Barrier(comm_of(team)));
}

void cm_team_broadcast(const struct cm_team *team, void *data, size_t bytes, int from)
{
    if (team->without_mpi)
        return;
    WAITING(MPI_Bcast(data, count_of(bytes), MPI_BYTE, from, comm_of(team)));
}

void cm_team_broadcast_text(const struct cm_team *team, char **text)
{
    size_t bytes = *text ? strlen(*text) + 1 : 0;
    cm_team_broadcast(team, &bytes, sizeof bytes, 0);
    if (team->rank != 0) {
        free(*text);
        *text = bytes ? cm_allocate(bytes, 1) : NULL;
    }
    if (bytes)
        cm_team_broadcast(team, *text, bytes, 0);
}

void cm_team_max(const struct cm_team *team, double *values, int count)
{
    if (team->without_mpi)
        return;
    WAITING(MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE, MPI_MAX, comm_of(team)));
}

void cm_team_sum(const struct cm_team *team, double *values, int count)
{
    if (team->without_mpi)
        return;
    WAITING(MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE, MPI_SUM, comm_of(team)));
}

int cm_team_first(const struct cm_team *team, bool condition)
{
    if (team->without_mpi)
        return condition ? 0 : -1;
    int first = condition ? team->rank : INT_MAX;
    WAITING(MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, comm_of(team)));
    return first == INT_MAX ? -1 : first;
}

int cm_team_count_before(const struct cm_team *team, int count)
{
    if (team->without_mpi)
        return 0;
    int through;
    WAITING(MPI_Scan(&count, &through, 1, MPI_INT, MPI_SUM, comm_of(team)));
    return through - count;
}

int cm_team_first_named(const struct cm_team *team, const char *name)
{
    int found = -1;
    for (int first; (first = cm_team_first(team, found < 0)) >= 0;) {
        char theirs[256] = "";
        cm_copy_text(theirs, sizeof theirs, name);
        cm_team_broadcast(team, theirs, sizeof theirs, first);
        if (found < 0 && strncmp(theirs, name, sizeof theirs - 1) == 0)
            found = first;
    }
    return found;
}

bool cm_team_agree(const struct cm_team *team, struct cm_error *error)
{
    int first = cm_team_first(team, cm_error_is_set(error));
    if (first >= 0)
        cm_team_broadcast(team, error, sizeof *error, first);
    return first < 0;
}

void *cm_team_gather(const struct cm_team *team, const void *data, size_t bytes)
{
    if (team->without_mpi)
        return memcpy(cm_allocate(1, bytes), data, bytes);
    void *all = team->rank == 0 ? cm_allocate(team->ranks, bytes) : NULL;
    WAITING(MPI_Gather(data, count_of(bytes), MPI_BYTE, all, count_of(bytes), MPI_BYTE, 0,
                       comm_of(team)));
    return all;
}

/* Pieces of a slab start on a boundary that suits any type. */
static size_t padded(size_t bytes)
{
    return (bytes + 15) / 16 * 16;
}

/* Asks the ranks from `first` up to `end` for their data, and visits it. */
static void collect_slab(const struct cm_team *team, const size_t *sizes, int first, int end,
                         char *slab, cm_team_visit *visit, void *context)
{
    MPI_Request *requests = cm_allocate(end - first, sizeof(MPI_Request));
    char *next = slab;
    for (int rank = first; rank < end; next += padded(sizes[rank++])) {
        requests[rank - first] = MPI_REQUEST_NULL;
        if (sizes[rank] == 0)
            continue;
        MPI_Irecv(next, count_of(sizes[rank]), MPI_BYTE, rank, COLLECT_TAG, comm_of(team),
                  &requests[rank - first]);
        WAITING(MPI_Send(NULL, 0, MPI_BYTE, rank, COLLECT_TAG, comm_of(team)));
    }
    next = slab;
    for (int rank = first; rank < end; next += padded(sizes[rank++])) {
        WAITING(MPI_Wait(&requests[rank - first], MPI_STATUS_IGNORE));
        visit(context, rank, next, sizes[rank]);
    }
    free(requests);
}

/* A rank sends only when asked, or its data would pile up unreceived in the leader's MPI. */
void cm_team_collect(const struct cm_team *team, const void *data, size_t bytes,
                     cm_team_visit *visit, void *context)
{
    size_t *sizes = cm_team_gather(team, &bytes, sizeof bytes);
    if (!sizes) {
        if (bytes) {
            WAITING(MPI_Recv(NULL, 0, MPI_BYTE, 0, COLLECT_TAG, comm_of(team), MPI_STATUS_IGNORE));
            WAITING(MPI_Send(data, count_of(bytes), MPI_BYTE, 0, COLLECT_TAG, comm_of(team)));
        }
        return;
    }
    visit(context, 0, data, bytes);
    for (int first = 1, end = 1; first < team->ranks; first = end) {
        size_t total = 0;
        do
            total += padded(sizes[end++]);
        while (end < team->ranks && total + sizes[end] <= SLAB_BYTES);
        char *slab = cm_allocate(total, 1);
        collect_slab(team, sizes, first, end, slab, visit, context);
        free(slab);
    }
    free(sizes);
}

void cm_team_progress(const struct cm_team *team)
{
    if (team->without_mpi)
        return;
    int found;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm_of(team), &found, MPI_STATUS_IGNORE);
}

static void broadcast_bootstrap(const struct cm_bootstrap *bootstrap, void *data, size_t bytes)
{
    WAITING(MPI_Bcast(data, count_of(bytes), MPI_BYTE, 0, MPI_Comm_f2c(bootstrap->mpi_handle)));
}

struct cm_bootstrap cm_team_bootstrap(const struct cm_team *team)
{
    return (struct cm_bootstrap){team->rank, team->ranks, team->mpi_handle, broadcast_bootstrap};
}

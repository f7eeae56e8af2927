#include "config.h"

#include "src/cluster/clock.h"

#include "src/cluster/watch.h"
#include "src/support/support.h"

#include <math.h>
#include <mpi.h>

enum { ROUND_TRIPS = 16 };

static void tell_time(MPI_Comm comm, int child, double offset_s)
{
    for (int trip = 0; trip < ROUND_TRIPS; trip++) {
        MPI_Recv(NULL, 0, MPI_BYTE, child, 0, comm, MPI_STATUS_IGNORE);
        double common_s = cm_now() + offset_s;
        MPI_Send(&common_s, 1, MPI_DOUBLE, child, 0, comm);
    }
}

/* Believes the shortest round trip, and takes the answer to be from its middle. */
static double ask_time(MPI_Comm comm, int parent)
{
    double shortest_s = INFINITY, offset_s = 0;
    for (int trip = 0; trip < ROUND_TRIPS; trip++) {
        double common_s, asked_s = cm_now();
        MPI_Send(NULL, 0, MPI_BYTE, parent, 0, comm);
        MPI_Recv(&common_s, 1, MPI_DOUBLE, parent, 0, comm, MPI_STATUS_IGNORE);
        double trip_s = cm_now() - asked_s;
        if (trip_s < shortest_s) {
            shortest_s = trip_s;
            offset_s = common_s - (asked_s + trip_s / 2);
        }
    }
    return offset_s;
}

/* A node's ranks share one clock. Between nodes, the number that know the time doubles each step.
 */
double cm_clock_offset(const struct cm_team *world, const struct cm_team *node)
{
    struct cm_team leaders = cm_team_split(world, node->rank != 0);
    MPI_Comm comm = MPI_Comm_f2c(leaders.mpi_handle);
    double offset_s = -cm_now();
    enum cm_watch_state before = cm_watch_state(CM_AGREEING);
    for (int knowing = 1; node->rank == 0 && knowing < leaders.ranks; knowing *= 2) {
        if (leaders.rank < knowing && leaders.rank + knowing < leaders.ranks)
            tell_time(comm, leaders.rank + knowing, offset_s);
        else if (leaders.rank >= knowing && leaders.rank < 2 * knowing)
            offset_s = ask_time(comm, leaders.rank - knowing);
    }
    cm_watch_state(before);
    cm_team_free(&leaders);
    cm_team_broadcast(node, &offset_s, sizeof offset_s, 0);
    return offset_s;
}

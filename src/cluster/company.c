/* A chain of non-blocking reductions, which ends with the first that finds no rank sampling. */
#include "config.h"

#include "src/cluster/company.h"

#include "src/cluster/watch.h"

#include <mpi.h>

enum { SAMPLING, SIGNAL, NEWS };

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it cannot follow a request's handle. */
static void post(struct cm_company *company, bool sampling)
{
    MPI_Request request;
    company->news[SAMPLING] = sampling;
    company->news[SIGNAL] = cm_stop_signal();
    MPI_Iallreduce(MPI_IN_PLACE, company->news, NEWS, MPI_INT, MPI_MAX,
                   MPI_Comm_f2c(company->all->mpi_handle), &request);
    company->request = MPI_Request_c2f(request);
}

/* Takes in the latest reduction if it is complete, and posts the next. */
static void advance(struct cm_company *company, bool sampling, bool wait)
{
    MPI_Request request = MPI_Request_f2c(company->request);
    int complete = true;
    if (wait) {
        enum cm_watch_state before = cm_watch_state(CM_AGREEING);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        cm_watch_state(before);
    } else {
        MPI_Test(&request, &complete, MPI_STATUS_IGNORE);
    }
    if (!complete)
        return;
    if (company->news[SIGNAL])
        company->state = CM_COMPANY_STOPPED;
    else if (!company->news[SAMPLING])
        company->state = CM_COMPANY_DONE;
    else
        post(company, sampling);
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

static void start(struct cm_company *company, bool sampling)
{
    company->state = CM_COMPANY_SAMPLING;
    post(company, sampling);
    advance(company, sampling, true);
}

void cm_company_start(struct cm_company *company)
{
    start(company, true);
}

enum cm_company_state cm_company_poll(struct cm_company *company, bool sampling)
{
    if (company->state == CM_COMPANY_SAMPLING)
        advance(company, sampling, false);
    return company->state;
}

void cm_company_finish(struct cm_company *company)
{
    if (company->state == CM_COMPANY_APART)
        start(company, false);
    while (company->state == CM_COMPANY_SAMPLING)
        advance(company, false, true);
}

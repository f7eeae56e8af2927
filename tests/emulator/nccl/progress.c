#include "progress.h"

#include "order.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>

enum { POLLS_IN_PROGRESS = 3 };

#define PAUSE_SECONDS 5e-4

static sem_t wakeups;

static bool advance_everything(void)
{
    bool busy = false;
    nccl_lock();
    for (struct ncclComm *comm = live_comms; comm; comm = comm->next) {
        comm_advance_job(comm);
        busy |= comm->job != NO_JOB;
    }
    for (int gpu = 0; gpu < NODE_MAX_GPUS; gpu++)
        busy |= order_advance(gpu);
    nccl_unlock();
    return busy;
}

static void *keep_advancing(void *unused)
{
    for (;;) {
        sem_wait(&wakeups);
        while (advance_everything())
            node_sleep(PAUSE_SECONDS);
    }
    return unused;
}

static void start_thread(void)
{
    /* Signals are the program's. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    if (sem_init(&wakeups, 0, 0) || pthread_create(&thread, NULL, keep_advancing, NULL))
        node_fatal("NCCL: cannot start a thread");
    pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void progress_wake(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_thread);
    sem_post(&wakeups);
}

int switch_device(int device)
{
    int before = device;
    cudaGetDevice(&before);
    if (before != device)
        cudaSetDevice(device);
    return before;
}

/* ncclInProgress while the job lasts. A split's child is handed over only here, at the end. */
static ncclResult_t poll_job(struct ncclComm *comm)
{
    nccl_lock();
    comm_advance_job(comm);
    ncclResult_t state = comm->job == NO_JOB ? comm->error : ncclInProgress;
    if (state == ncclSuccess && comm->split.destination) {
        *comm->split.destination = comm->split.child;
        comm->split.destination = NULL;
        comm->split.child = NULL;
    }
    nccl_unlock();
    return state;
}

ncclResult_t progress_wait(struct ncclComm *comm)
{
    ncclResult_t state;
    while ((state = poll_job(comm)) == ncclInProgress)
        node_sleep(PAUSE_SECONDS);
    return state;
}

void progress_defer(struct ncclComm *comm, const char *call)
{
    comm->pending_call = call;
    comm->polls_left = POLLS_IN_PROGRESS;
}

void progress_hold_stream(struct ncclComm *comm, cudaStream_t stream)
{
    int device = switch_device(comm->device);
    emulator_begin_pending_call(stream, comm->pending_call);
    switch_device(device);
    comm->pending_streams =
        node_grow(comm->pending_streams, comm->pending_stream_count, sizeof(cudaStream_t));
    comm->pending_streams[comm->pending_stream_count++] = stream;
}

void progress_end_call(struct ncclComm *comm)
{
    int device = switch_device(comm->device);
    for (size_t i = 0; i < comm->pending_stream_count; i++)
        emulator_end_pending_call(comm->pending_streams[i]);
    switch_device(device);
    free(comm->pending_streams);
    comm->pending_streams = NULL;
    comm->pending_stream_count = 0;
    comm->pending_call = NULL;
}

ncclResult_t progress_check_live(struct ncclComm *comm, const char *call)
{
    nccl_lock();
    const struct ncclComm *found = live_comms;
    while (found && found != comm)
        found = found->next;
    nccl_unlock();
    if (!comm || !found)
        return REFUSE(ncclInvalidArgument, "%s: the communicator is NULL or has been destroyed",
                      call);
    return ncclSuccess;
}

ncclResult_t progress_check_ready(struct ncclComm *comm, const char *call)
{
    ncclResult_t result = progress_check_live(comm, call);
    if (result)
        return result;
    nccl_lock();
    if (comm->pending_call || comm->job != NO_JOB)
        result =
            REFUSE(ncclInvalidArgument, "%s on rank %d: %s is still in progress", call, comm->rank,
                   comm->pending_call ? comm->pending_call : "a call of the group");
    else
        result = comm->error;
    nccl_unlock();
    return result;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *state)
{
    ncclResult_t result = progress_check_live(comm, __func__);
    if (result || !state)
        return ncclInvalidArgument;
    if (comm->pending_call && comm->polls_left > 0) {
        comm->polls_left--;
        *state = ncclInProgress;
        return ncclSuccess;
    }
    *state = poll_job(comm);
    if (*state == ncclInProgress)
        node_sleep(PAUSE_SECONDS);
    else if (comm->pending_call)
        progress_end_call(comm);
    return ncclSuccess;
}

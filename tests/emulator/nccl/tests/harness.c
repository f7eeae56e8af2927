#include "harness.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_RANKS = 16 };

static struct {
    pthread_barrier_t barrier;
    ncclUniqueId id;
} * shared;

void fail(const char *what, int value)
{
    fprintf(stderr, "failed with %d: %s\n", value, what);
    exit(1);
}

void expect_zero(int result, const char *call)
{
    if (result)
        fail(call, result);
}

void barrier(void)
{
    pthread_barrier_wait(&shared->barrier);
}

ncclUniqueId share_new_id(const struct player *player)
{
    if (player->rank == 0)
        OK(ncclGetUniqueId(&shared->id));
    barrier();
    ncclUniqueId id = shared->id;
    barrier();
    return id;
}

ncclResult_t settle(ncclComm_t comm)
{
    ncclResult_t state = ncclInProgress;
    while (state == ncclInProgress)
        OK(ncclCommGetAsyncError(comm, &state));
    return state;
}

int input_value(int rank, size_t index)
{
    return (1 << rank) + (int)(index % 1009 << MOST_RANKS);
}

int *device_ints(int rank, size_t count)
{
    int *host = malloc(count * sizeof *host), *device;
    for (size_t i = 0; i < count; i++)
        host[i] = input_value(rank, i);
    OK(cudaMalloc((void **)&device, count * sizeof *host));
    OK(cudaMemcpy(device, host, count * sizeof *host, cudaMemcpyHostToDevice));
    OK(cudaStreamSynchronize(NULL));
    free(host);
    return device;
}

void expect_sum(const struct player *player, const int *device, size_t count, size_t index,
                unsigned rank_mask)
{
    int *host = malloc(count * sizeof *host);
    OK(cudaMemcpyAsync(host, device, count * sizeof *host, cudaMemcpyDeviceToHost, player->stream));
    OK(cudaStreamSynchronize(player->stream));
    for (size_t i = 0; i < count; i++) {
        int sum = 0;
        for (int rank = 0; rank < MOST_RANKS; rank++)
            sum += rank_mask >> rank & 1 ? input_value(rank, index + i) : 0;
        if (host[i] != sum)
            fail("wrong answer on this rank", player->rank);
    }
    free(host);
}

ncclResult_t all_reduce(const struct player *player, ncclComm_t comm)
{
    return ncclAllReduce(player->input, player->output, COUNT, ncclInt, ncclSum, comm,
                         player->stream);
}

void expect_all_reduced(const struct player *player)
{
    expect_sum(player, player->output, COUNT, 0, (1U << player->size) - 1);
}

static void play(const struct scenario *scenario, struct player *player)
{
    int devices;
    OK(cudaGetDeviceCount(&devices));
    OK(cudaSetDevice(player->rank % devices));
    OK(cudaStreamCreateWithFlags(&player->stream, cudaStreamNonBlocking));
    OK(cudaStreamCreateWithFlags(&player->other_stream, cudaStreamNonBlocking));
    player->input = device_ints(player->rank, COUNT * player->size);
    OK(cudaMalloc((void **)&player->output, sizeof(int) * COUNT * player->size));

    if (scenario->setup != NO_COMMUNICATOR) {
        ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
        config.blocking = scenario->setup == BLOCKING;
        ncclResult_t result = ncclCommInitRankConfig(&player->comm, player->size,
                                                     share_new_id(player), player->rank, &config);
        OK(result == ncclInProgress ? settle(player->comm) : result);
        EXPECT(result == (config.blocking ? ncclSuccess : ncclInProgress));
    }
    scenario->play(player);
    OK(ncclCommDestroy(player->comm));
}

static const struct scenario *find(const struct scenario *table, const char *name)
{
    for (; table->name; table++)
        if (!strcmp(table->name, name))
            return table;
    return NULL;
}

/* As a launcher does, ends the others when one fails. */
static int wait_for_ranks(pid_t *children, int size)
{
    int failed = 0, status;
    for (pid_t child; (child = wait(&status)) > 0;) {
        failed |= status != 0;
        for (int rank = 0; rank < size; rank++)
            if (children[rank] == child)
                children[rank] = 0;
            else if (failed && children[rank])
                kill(children[rank], SIGKILL);
    }
    return failed;
}

int main(int argc, char **argv)
{
    EXPECT(argc >= 3);
    const struct scenario *scenario = find(answers, argv[1]);
    if (!scenario)
        scenario = find(mistakes, argv[1]);
    int size = atoi(argv[2]);
    EXPECT(scenario && size >= 1 && size <= MOST_RANKS);

    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_barrierattr_t attributes;
    OK(pthread_barrierattr_init(&attributes));
    OK(pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED));
    OK(pthread_barrier_init(&shared->barrier, &attributes, size));

    pid_t children[MOST_RANKS];
    for (int rank = 0; rank < size; rank++) {
        children[rank] = fork();
        EXPECT(children[rank] >= 0);
        if (children[rank] == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            play(scenario, &(struct player){.rank = rank, .size = size, .wrong = argc > 3});
            return 0;
        }
    }
    return wait_for_ranks(children, size);
}

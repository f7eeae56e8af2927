/* scenarios NAME RANKS [wrong]: forks the ranks, and has each play the scenario on its own GPU. */
#ifndef EMULATOR_NCCL_TESTS_HARNESS_H
#define EMULATOR_NCCL_TESTS_HARNESS_H

#include <nccl.h>
#include <stdbool.h>

struct player {
    int rank, size;
    bool wrong; /* make the scenario's mistake */
    cudaStream_t stream, other_stream;
    ncclComm_t comm;
    int *input, *output; /* on the device, COUNT * size each; see input_value */
};

enum setup { BLOCKING, NON_BLOCKING, NO_COMMUNICATOR };

/* A table ends with a row of zeros. */
struct scenario {
    const char *name;
    void (*play)(struct player *player);
    enum setup setup;
};

extern const struct scenario answers[], mistakes[];

enum { COUNT = 100 };

_Noreturn void fail(const char *what, int value);

#define EXPECT(condition) ((condition) ? (void)0 : fail(#condition, 0))
#define OK(call) expect_zero(call, #call)
void expect_zero(int result, const char *call);

/* Both are collective, on the host. */
void barrier(void);
ncclUniqueId share_new_id(const struct player *player);

/* Polls while the communicator is in progress, and gives its state then. */
ncclResult_t settle(ncclComm_t comm);

int input_value(int rank, size_t index);
int *device_ints(int rank, size_t count);

/* Synchronises the stream, and expects the sum of those ranks' inputs, from `index` on. */
void expect_sum(const struct player *player, const int *device, size_t count, size_t index,
                unsigned rank_mask);

/* Sums the first COUNT inputs, on the player's stream. */
ncclResult_t all_reduce(const struct player *player, ncclComm_t comm);
void expect_all_reduced(const struct player *player);

#endif

/*
 * Makes each of MPI's collectives in the background, and holds it to the same call in the
 * foreground. Prints a line for each that differs, blocks or sends too much, and then the number
 * of calls. An argument is a count of bytes to try instead, for sizes past an int's.
 */
#include "config.h"

#include "collectives/comm/mpi_comm.h"
#include "src/device/backend.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum { GUARD = 64, UNTOUCHED = 0x5a, EAGER_LIMIT = 64 << 10, MOST_SET_ASIDE = 12 << 20 };

static struct cm_comm *comm;
static int64_t sent_bytes, largest_message, calls;
static int faults;

int MPI_Isend(const void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm mpi,
              MPI_Request *request)
{
    sent_bytes += peer == comm->rank ? 0 : count;
    largest_message = count > largest_message ? count : largest_message;
    return PMPI_Isend(data, count, type, peer, tag, mpi, request);
}

static void require(bool holds, const struct cm_call *call, const char *fault)
{
    if (!holds)
        printf("rank %d: collective %d of %" PRId64 " %s, op %d, root %d, in place %d: %s\n",
               comm->rank, call->collective, call->count, cm_element_names[call->dtype], call->op,
               call->root, call->in_place, fault);
    faults += !holds;
}

/* Small whole numbers, whose sums are exact in any order; or fractions, whose sums are not. */
static void fill(const struct cm_call *call, int64_t count, bool exact)
{
    for (int64_t i = 0; i < count; i++) {
        uint64_t hash = ((uint64_t)i * 64 + comm->rank + 1) * 0x9e3779b97f4a7c15u;
        hash = (hash ^ hash >> 29) * 0xbf58476d1ce4e5b9u;
        cm_store(call->dtype, (void *)call->send, i,
                 exact ? (double)(hash >> 61) : 1 / (1.0 + (double)(hash >> 50)));
    }
}

/* Gives the output between its guard bands, and its extent with them. */
static char *outcome(struct cm_call call, enum cm_urgency urgency, bool exact, size_t *extent)
{
    size_t size = cm_dtype_size(call.dtype);
    size_t out = size * cm_send_count(&call, comm->rank, comm->ranks);
    size_t in = size * cm_receive_count(&call, comm->rank, comm->ranks);
    size_t room = call.in_place && out > in ? out : in;
    *extent = GUARD + room + GUARD;
    char *output = memset(cm_resized(NULL, *extent), UNTOUCHED, *extent);
    char *input = call.in_place ? NULL : cm_resized(NULL, out);
    call.receive = output + GUARD;
    call.send =
        input ? input : output + GUARD + (call.collective == CM_ALL_GATHER) * comm->rank * out;
    call.urgency = urgency;
    fill(&call, (int64_t)(out / size), exact);
    char *original = input ? memcpy(cm_resized(NULL, out), input, out) : NULL;
    sent_bytes = largest_message = 0;
    comm->impl->collective(comm, &cm_host_stream, &call);
    require(!input || memcmp(input, original, out) == 0, &call, "changed its input");
    /* In place, what follows a reduce-scatter's result is left undefined. */
    memset(output + GUARD + in, 0, room - in);
    free(input);
    free(original);
    return output;
}

/* Over all ranks. */
static int64_t least_bytes(const struct cm_call *call)
{
    int64_t count = call->count * (comm->ranks - 1);
    if (call->collective == CM_ALL_TO_ALLV) {
        count = cm_send_count(call, comm->rank, comm->ranks) - call->send_counts[comm->rank];
        MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    } else if (call->collective != CM_BROADCAST) {
        count *= call->collective == CM_ALL_REDUCE ? 2 : comm->ranks;
    }
    return count * cm_dtype_size(call->dtype);
}

static void compare(struct cm_call call)
{
    size_t extent;
    char *expected = outcome(call, CM_FOREGROUND, true, &extent);
    require(sent_bytes == 0 || call.collective == CM_ALL_TO_ALLV, &call, "is not MPI's own");
    char *actual = outcome(call, CM_BACKGROUND, true, &extent);
    require(memcmp(expected, actual, extent) == 0, &call, "differs");
    require(largest_message < EAGER_LIMIT, &call, "needs a handshake");
    require(((struct cm_mpi *)comm)->slices_bytes <= MOST_SET_ASIDE, &call, "takes too much room");
    /* A blocking collective would send nothing that is counted. */
    MPI_Allreduce(MPI_IN_PLACE, &sent_bytes, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    require(sent_bytes == least_bytes(&call), &call, "does not send the least that it can");
    free(expected);
    free(actual);
    calls++;
}

static void compare_ranks(int64_t count)
{
    struct cm_call call = {CM_ALL_REDUCE, CM_FP32, count};
    size_t extent;
    char *own = outcome(call, CM_BACKGROUND, false, &extent);
    char *first = outcome(call, CM_IN_TURN, false, &extent);
    MPI_Bcast(first, (int)extent, MPI_BYTE, 0, MPI_COMM_WORLD);
    require(memcmp(own, first, extent) == 0, &call, "has other bits than rank 0 has in turn");
    free(own);
    free(first);
}

/* Some shares are empty. */
static void compare_varied(int64_t count)
{
    int ranks = comm->ranks;
    int64_t *out = cm_resized(NULL, 2 * sizeof *out * ranks), *in = out + ranks;
    for (int peer = 0; peer < ranks; peer++) {
        out[peer] = count * ((comm->rank + 2 * peer + 1) % 3) / 2;
        in[peer] = count * ((peer + 2 * comm->rank + 1) % 3) / 2;
    }
    compare((struct cm_call){CM_ALL_TO_ALLV, CM_FP32, count * ranks, .send_counts = out,
                             .receive_counts = in});
    free(out);
}

static void compare_all(enum cm_dtype dtype, int64_t count, int places)
{
    for (int in_place = 1; in_place >= 2 - places; in_place--) {
        compare((struct cm_call){CM_ALL_REDUCE, dtype, count, .in_place = in_place});
        compare((struct cm_call){CM_BROADCAST, dtype, count, .root = (int)(count % comm->ranks),
                                 .in_place = in_place});
        if (count > INT_MAX)
            continue;
        compare((struct cm_call){CM_REDUCE_SCATTER, dtype, count, .in_place = in_place});
        compare((struct cm_call){CM_ALL_GATHER, dtype, count, .in_place = in_place});
        compare((struct cm_call){CM_ALL_TO_ALL, dtype, count, .in_place = in_place});
    }
}

static void compare_awkward(void)
{
    const int64_t counts[] = {0, 1, comm->ranks + 1, comm->ranks > 3 ? 12289 : 98311};
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        compare_all(CM_FP32, counts[i], 2);
        compare_varied(counts[i]);
        compare_ranks(counts[i]);
    }
    /* Past what is set aside at a time. */
    if (comm->ranks == 2)
        compare((struct cm_call){CM_REDUCE_SCATTER, CM_FP64, 800001, .in_place = true});
    const enum cm_dtype dtypes[] = {CM_FP64, CM_FP32, CM_BF16, CM_INT32};
    for (size_t i = 0; i < sizeof dtypes / sizeof *dtypes; i++)
        for (enum cm_op op = CM_SUM; op <= CM_PREMULSUM; op++)
            if (op != CM_PROD || dtypes[i] != CM_BF16)
                compare((struct cm_call){i % 2 ? CM_ALL_REDUCE : CM_REDUCE_SCATTER, dtypes[i], 13,
                                         .op = op, .in_place = op % 2});
    /* Several slices, of which the last is empty in some shares. */
    cm_mpi_most_elements = 16;
    compare_all(CM_FP32, 16 * comm->ranks + 1, 2);
    compare_varied(21);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    comm = cm_comm_mpi.create(&(struct cm_bootstrap){.mpi_handle = MPI_Comm_c2f(MPI_COMM_WORLD)},
                              NULL);
    if (argc > 1)
        compare_all(CM_UINT8, strtoll(argv[1], NULL, 10), 1);
    else
        compare_awkward();
    if (comm->rank == 0)
        printf("%" PRId64 " calls\n", calls);
    comm->impl->destroy(comm);
    MPI_Finalize();
    return faults > 0;
}

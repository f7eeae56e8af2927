/*
 * What the communicators that use MPI share. The calls here block, and work on whatever memory MPI
 * can reach. MPI's own go unchecked, since the communicator inherits the runner's error handler,
 * which ends the job.
 */
#ifndef CM_MPI_COMM_H
#define CM_MPI_COMM_H

#include "collectives/comm/calls.h"
#include "collectives/comm/comms.h"

#include <mpi.h>

struct cm_mpi {
    struct cm_comm base;
    MPI_Comm mpi;
    /* Within the memory that the calls' pointers lead to. */
    void (*copy)(struct cm_mpi *, void *to, const void *from, size_t bytes);

    /* Made when they are first needed. */
    MPI_Op narrow_ops[CM_ELEMENT_COUNT][CM_MIN + 1];
    void *scratch;
    size_t scratch_bytes;
    char *slices; /* of a collective in the background */
    size_t slices_bytes;
    int *layout;                   /* of an MPI_Alltoallv */
    struct cm_transfer *transfers; /* two for each rank */
    MPI_Request *requests;
    MPI_Status *statuses;
    int *indices, request_room;
};

/* The most elements in a buffer of one MPI call. Larger ones go in pieces. Only tests lower it. */
extern int64_t cm_mpi_most_elements;

/* These give a zeroed struct of `bytes` that starts with a struct cm_mpi, whose `copy` is memcpy.
 */
struct cm_comm *cm_mpi_create(const struct cm_comm_impl *, size_t bytes,
                              const struct cm_bootstrap *);
struct cm_comm *cm_mpi_split(struct cm_comm *, size_t bytes, int colour, int key);
void cm_mpi_destroy(struct cm_mpi *);

/* In place, a reduce-scatter leaves its result at the buffer's start. */
void cm_mpi_collective(struct cm_mpi *, const struct cm_call *);
void cm_mpi_exchange(struct cm_mpi *, const struct cm_transfer *, int count, enum cm_urgency);

/* ---- Parts of a collective ---- */

/* Room for an exchange with every rank. */
struct cm_transfer *cm_mpi_transfers(struct cm_mpi *);
/* An all-to-all of either kind, out of place, as one exchange. */
void cm_mpi_exchange_shares(struct cm_mpi *, const struct cm_call *);
/*
 * Host memory only, and a sum stands for CM_AVG and CM_PREMULSUM. False, with nothing done, for a
 * reduce, a gather or a scatter, which nothing overlaps.
 */
bool cm_mpi_background(struct cm_mpi *, const struct cm_call *);

/* ---- Types and operators ---- */

/* For a type that MPI lacks, an integer of its size. */
MPI_Datatype cm_mpi_type(enum cm_dtype);
/* Whether MPI does the whole call itself, so that our code touches no element. */
bool cm_mpi_is_native(const struct cm_call *);
/* A sum stands for CM_AVG and CM_PREMULSUM. */
MPI_Op cm_mpi_op(struct cm_mpi *, enum cm_dtype, enum cm_op);
/* Applies that operator to each element of `sums` and its term. */
void cm_mpi_combine(struct cm_mpi *, enum cm_dtype, enum cm_op, const void *terms, void *sums,
                    int count);
/* The steps before and after such a sum. */
void cm_mpi_multiply(void *to, const void *from, enum cm_dtype, int64_t count, double factor);
void cm_mpi_average(void *sums, enum cm_dtype, int64_t count, int ranks);

#endif

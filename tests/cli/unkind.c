/* Linked into the faulty program in place of the libraries' functions, as the environment asks. */
#include "config.h"

#include <errno.h>
#include <mpi.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* As Lustre does without its flock option, but with an error that HDF5 does not overlook. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int flock(int file, int operation)
{
    if (!getenv("FAULTY_FLOCK"))
        return (int)syscall(SYS_flock, file, operation);
    errno = ENOLCK;
    return -1;
}

/* A limit that was set earlier would fall on MPI's shared memory too. */
int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    int status = PMPI_Init_thread(argc, argv, required, provided);
    const char *limit = getenv("FAULTY_FILE_BYTES");
    if (limit) {
        rlim_t bytes = strtoul(limit, NULL, 10);
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, bytes});
    }
    return status;
}

int MPI_Finalize(void)
{
    while (getenv("FAULTY_FINALIZE"))
        pause();
    return PMPI_Finalize();
}

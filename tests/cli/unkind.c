/* Linked into the faulty program in place of the libraries' functions, as the environment asks. */
#include "config.h"

#include <errno.h>
#include <mpi.h>
#include <stdlib.h>
#include <sys/file.h>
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

int MPI_Finalize(void)
{
    while (getenv("FAULTY_FINALIZE"))
        pause();
    return PMPI_Finalize();
}

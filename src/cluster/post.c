#include "config.h"

#include "src/cluster/post.h"

#include "src/cluster/watch.h"
#include "src/support/support.h"

#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { POST_TAG = 2, NAP_US = 500 };

struct cm_letter {
    char *text;
    MPI_Request request;
    struct cm_letter *next;
};

void cm_post_send(struct cm_post *post, int rank, char *text)
{
    struct cm_letter *letter = cm_allocate(1, sizeof *letter);
    *letter = (struct cm_letter){text, MPI_REQUEST_NULL, post->sent};
    post->sent = letter;
    MPI_Isend(text, (int)strlen(text), MPI_BYTE, rank, POST_TAG,
              MPI_Comm_f2c(post->team->mpi_handle), &letter->request);
}

bool cm_post_is_empty(struct cm_post *post)
{
    for (struct cm_letter **link = &post->sent; *link;) {
        struct cm_letter *letter = *link;
        int gone;
        MPI_Test(&letter->request, &gone, MPI_STATUS_IGNORE);
        if (!gone) {
            link = &letter->next;
            continue;
        }
        *link = letter->next;
        free(letter->text);
        free(letter);
    }
    return !post->sent;
}

char *cm_post_receive(struct cm_post *post, int *from)
{
    MPI_Comm comm = MPI_Comm_f2c(post->team->mpi_handle);
    MPI_Status status;
    int found = 0, bytes;
    cm_post_is_empty(post);
    /* A probe that finds nothing also moves MPI on, which may bring what the next one finds. */
    for (int i = 0; i < 2 && !found; i++)
        MPI_Iprobe(MPI_ANY_SOURCE, POST_TAG, comm, &found, &status);
    if (!found)
        return NULL;

    MPI_Get_count(&status, MPI_BYTE, &bytes);
    char *text = cm_allocate((size_t)bytes + 1, 1);
    MPI_Request request;
    *from = status.MPI_SOURCE;
    MPI_Irecv(text, bytes, MPI_BYTE, *from, POST_TAG, comm, &request);
    enum cm_watch_state before = cm_watch_state(CM_AGREEING);
    for (int done; MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done;)
        usleep(NAP_US);
    cm_watch_state(before);
    return text;
}

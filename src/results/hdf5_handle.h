/* What the files that implement hdf5_file.h share. Calls on a bad identifier fail harmlessly. */
#ifndef CM_HDF5_HANDLE_H
#define CM_HDF5_HANDLE_H

#include "src/results/hdf5_file.h"
#include "src/results/hdf5_guard.h"

#include <hdf5.h>

struct cm_file {
    char *path;
    bool writing, failed;
    int cause;        /* errno at the first failure */
    char damaged[96]; /* what could not be read, within the file */
    hid_t id, text, matrix;
    struct cm_guard *guard; /* NULL when writing */
};

/* Passes on an identifier or a status, remembering failure. */
hid_t cm_hdf5_checked(struct cm_file *, hid_t result);
/* Remembers that something is there and cannot be read. `attribute` may be NULL. */
void cm_hdf5_damaged(struct cm_file *, const char *path, const char *attribute);

/* The type of a row in memory, to close; given a `stored` type, only of the columns that it has. */
hid_t cm_hdf5_row_type(struct cm_file *, const struct cm_table *, hid_t stored);
hsize_t cm_hdf5_length(struct cm_file *, hid_t dataset);
/* Selects `count` along the first dimension and all along the second. Close both spaces. */
void cm_hdf5_select(hid_t dataset, hsize_t first, hsize_t count, hid_t *memory, hid_t *stored);

#endif

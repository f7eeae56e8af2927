#include "config.h"

#include "src/results/hdf5_handle.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A file has one writer and is read only once it is whole; and Lustre may refuse flock. */
#define HAS_LOCKING_PROPERTY                                                                       \
    (H5_VERSION_GE(1, 12, 1) || (H5_VERSION_GE(1, 10, 7) && H5_VERS_MINOR == 10))

/*
 * HDF5's own clean-up crashes on a file that it could not close. It runs at exit; and in
 * MPI_Finalize, if a parallel build starts after MPI.
 */
__attribute__((constructor)) static void prepare_library(void)
{
#if !HAS_LOCKING_PROPERTY
    setenv("HDF5_USE_FILE_LOCKING", "FALSE", 0);
#endif
    H5dont_atexit();
#ifdef H5_HAVE_PARALLEL
    H5open();
#endif
}

hid_t cm_hdf5_checked(struct cm_file *file, hid_t result)
{
    if (result < 0 && !file->failed) {
        file->failed = true;
        file->cause = errno;
    }
    return result;
}

/* Any other errno is one that HDF5 has left behind, as from its search for plug-ins. */
void cm_hdf5_damaged(struct cm_file *file, const char *path, const char *attribute)
{
    if (file->failed)
        return;
    file->failed = true;
    file->cause = file->writing || errno == EIO || errno == ESTALE ? errno : 0;
    snprintf(file->damaged, sizeof file->damaged, "%s%s%s", attribute ? attribute : "",
             attribute ? " of " : "", path);
}

/* The format of 1.10 is the first with a checksum on every header and index. */
static void set_up_writing(struct cm_file *file, hid_t access)
{
#if H5_VERSION_GE(1, 10, 2)
    cm_hdf5_checked(file, H5Pset_libver_bounds(access, H5F_LIBVER_V110, H5F_LIBVER_V110));
#else
    cm_hdf5_checked(file, H5Pset_libver_bounds(access, H5F_LIBVER_LATEST, H5F_LIBVER_LATEST));
#endif
    /* By default, closing a file that has an object open succeeds and leaves it unfinished. */
    cm_hdf5_checked(file, H5Pset_fclose_degree(access, H5F_CLOSE_SEMI));
}

static struct cm_file *open_file(const char *path, bool writing)
{
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    struct cm_file *file = cm_allocate(1, sizeof *file);
    *file = (struct cm_file){cm_format("%s", path), writing, .matrix = -1};
    file->text = H5Tcopy(H5T_C_S1);
    H5Tset_size(file->text, H5T_VARIABLE);
    H5Tset_cset(file->text, H5T_CSET_UTF8);

    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    /* HDF5_DRIVER could choose one that makes several files, which no rename commits. */
    H5Pset_fapl_sec2(access);
    if (writing)
        set_up_writing(file, access);
    else
        file->guard = cm_guard_start(file->path);
#if HAS_LOCKING_PROPERTY
    H5Pset_file_locking(access, false, true);
#endif
    errno = 0;
    file->id = cm_hdf5_checked(file, writing ? H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, access)
                                             : H5Fopen(path, H5F_ACC_RDONLY, access));
    H5Pclose(access);
    errno = 0;
    return file;
}

struct cm_file *cm_file_create(const char *path)
{
    return open_file(path, true);
}

static bool starts_as_text(const char *path)
{
    FILE *stream = fopen(path, "re");
    int first = stream ? fgetc(stream) : EOF;
    if (stream)
        fclose(stream);
    return isprint(first) || isspace(first);
}

struct cm_file *cm_file_open(const char *path, struct cm_error *error)
{
    struct stat status;
    const char *obstacle = access(path, R_OK) != 0 || stat(path, &status) != 0 ? strerror(errno)
                           : S_ISDIR(status.st_mode)                           ? "it is a folder"
                           : !S_ISREG(status.st_mode) ? "it is not a regular file"
                                                      : NULL;
    if (obstacle) {
        cm_error_set(error, "cannot read %s: %s", path, obstacle);
        return NULL;
    }
    struct cm_file *file = open_file(path, false);
    if (!file->failed)
        return file;
    cm_error_set(error, "%s is not an HDF5 file, or is cut short%s", path,
                 starts_as_text(path) ? "; 'clustermark import' reads logs" : "");
    cm_file_close(file, error);
    return NULL;
}

static bool report(const struct cm_file *file, struct cm_error *error)
{
    if (!file->writing && !file->cause && *file->damaged)
        return cm_error_set(error, "%s is damaged: cannot read %s", file->path, file->damaged);
    return cm_error_set(error, "cannot %s %s: %s", file->writing ? "write" : "read", file->path,
                        file->cause ? strerror(file->cause) : "HDF5 reports an error");
}

bool cm_file_close(struct cm_file *file, struct cm_error *error)
{
    if (file->matrix >= 0)
        cm_hdf5_checked(file, H5Dclose(file->matrix));
    H5Tclose(file->text);
    cm_hdf5_checked(file, H5Fclose(file->id));
    if (file->writing && !file->failed) {
        int descriptor = (int)cm_hdf5_checked(file, open(file->path, O_WRONLY | O_CLOEXEC));
        cm_hdf5_checked(file, fsync(descriptor));
        cm_hdf5_checked(file, close(descriptor));
    }
    bool ok = !file->failed || report(file, error);
    cm_guard_stop(file->guard);
    free(file->path);
    free(file);
    return ok;
}

/* H5Lexists fails alike for damage and where a group on the way is missing. */
bool cm_file_has(struct cm_file *file, const char *path)
{
    htri_t found = !*path || strcmp(path, "/") == 0 ? 1 : H5Lexists(file->id, path, H5P_DEFAULT);
    if (found < 0) {
        char *parent = cm_format("%.*s", (int)(strrchr(path, '/') - path), path);
        if (cm_file_has(file, parent))
            cm_hdf5_damaged(file, path, NULL);
        free(parent);
    }
    return found > 0;
}

hid_t cm_hdf5_row_type(struct cm_file *file, const struct cm_table *table, hid_t stored)
{
    hid_t row = H5Tcreate(H5T_COMPOUND, table->row_bytes);
    for (const struct cm_column *column = table->columns; column->name; column++) {
        if (stored >= 0 && H5Tget_member_index(stored, column->name) < 0)
            continue;
        hid_t type = H5Tcopy(cm_column_is_integer(column)     ? H5T_NATIVE_INT64
                             : column->type == CM_REAL_COLUMN ? H5T_NATIVE_DOUBLE
                             : cm_column_owns_text(column)    ? file->text
                                                              : H5T_C_S1);
        if (column->type == CM_FIXED_COLUMN) {
            H5Tset_size(type, column->size);
            H5Tset_cset(type, H5T_CSET_UTF8);
        }
        cm_hdf5_checked(file, H5Tinsert(row, column->name, column->offset, type));
        H5Tclose(type);
    }
    return row;
}

hsize_t cm_hdf5_length(struct cm_file *file, hid_t dataset)
{
    hid_t space = H5Dget_space(dataset);
    hssize_t length = H5Sget_simple_extent_npoints(space);
    H5Sclose(space);
    return cm_hdf5_checked(file, length) < 0 ? 0 : (hsize_t)length;
}

void cm_hdf5_select(hid_t dataset, hsize_t first, hsize_t count, hid_t *memory, hid_t *stored)
{
    hsize_t start[2] = {first, 0}, extent[H5S_MAX_RANK] = {0};
    *stored = H5Dget_space(dataset);
    int dimensions = H5Sget_simple_extent_dims(*stored, extent, NULL);
    extent[0] = count;
    *memory = dimensions == 1 || dimensions == 2 ? H5Screate_simple(dimensions, extent, NULL) : -1;
    if (*memory >= 0 &&
        H5Sselect_hyperslab(*stored, H5S_SELECT_SET, start, NULL, extent, NULL) < 0) {
        H5Sclose(*memory);
        *memory = -1;
    }
}

void cm_hdf5_version(char *text, size_t size)
{
    unsigned major = 0, minor = 0, release = 0;
    H5get_libversion(&major, &minor, &release);
    snprintf(text, size, "%u.%u.%u", major, minor, release);
}

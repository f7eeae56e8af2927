#include "config.h"

#include "src/results/hdf5_file.h"

#include "src/support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <hdf5.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CHUNK_BYTES = 16 << 10 };

struct cm_file {
    char *path;
    bool writing, failed;
    int cause; /* errno at the first failure */
    hid_t id, with_groups, text, matrix;
};

/* Passes on an identifier or a status, remembering failure. Calls on a bad one fail harmlessly. */
static hid_t checked(struct cm_file *file, hid_t result)
{
    if (result < 0 && !file->failed) {
        file->failed = true;
        file->cause = errno;
    }
    return result;
}

static struct cm_file *open_file(const char *path, bool writing)
{
    /* HDF5's own clean-up at exit crashes on a file that it could not close. */
    H5dont_atexit();
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    struct cm_file *file = cm_allocate(1, sizeof *file);
    *file = (struct cm_file){cm_format("%s", path), writing, .matrix = -1};
    file->text = H5Tcopy(H5T_C_S1);
    H5Tset_size(file->text, H5T_VARIABLE);
    H5Tset_cset(file->text, H5T_CSET_UTF8);
    file->with_groups = H5Pcreate(H5P_LINK_CREATE);
    H5Pset_create_intermediate_group(file->with_groups, 1);

    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
#if H5_VERSION_GE(1, 10, 2)
    if (writing)
        H5Pset_libver_bounds(access, H5F_LIBVER_EARLIEST, H5F_LIBVER_V110);
#endif
        /* A file has one writer and is read only once it is whole; and Lustre may refuse flock. */
#if H5_VERSION_GE(1, 12, 1) || (H5_VERSION_GE(1, 10, 7) && H5_VERS_MINOR == 10)
    H5Pset_file_locking(access, false, true);
#endif
    errno = 0;
    file->id = checked(file, writing ? H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, access)
                                     : H5Fopen(path, H5F_ACC_RDONLY, access));
    H5Pclose(access);
    errno = 0;
    return file;
}

struct cm_file *cm_file_create(const char *path)
{
    return open_file(path, true);
}

struct cm_file *cm_file_open(const char *path, struct cm_error *error)
{
    if (access(path, R_OK) != 0) {
        cm_error_set(error, "cannot read %s: %s", path, strerror(errno));
        return NULL;
    }
    struct cm_file *file = open_file(path, false);
    if (!file->failed)
        return file;
    cm_error_set(error, "%s is not an HDF5 file, or is cut short", path);
    cm_file_close(file, error);
    return NULL;
}

bool cm_file_close(struct cm_file *file, struct cm_error *error)
{
    if (file->matrix >= 0)
        checked(file, H5Dclose(file->matrix));
    H5Tclose(file->text);
    H5Pclose(file->with_groups);
    checked(file, H5Fclose(file->id));
    if (file->writing && !file->failed) {
        int descriptor = (int)checked(file, open(file->path, O_WRONLY | O_CLOEXEC));
        checked(file, fsync(descriptor));
        checked(file, close(descriptor));
    }
    bool ok = !file->failed ||
              cm_error_set(error, "cannot %s %s: %s", file->writing ? "write" : "read", file->path,
                           file->cause ? strerror(file->cause) : "HDF5 reports an error");
    free(file->path);
    free(file);
    return ok;
}

bool cm_file_has(struct cm_file *file, const char *path)
{
    return strcmp(path, "/") == 0 || H5Lexists(file->id, path, H5P_DEFAULT) > 0;
}

static void put_attribute(struct cm_file *file, const char *group, const char *name, hid_t type,
                          const void *value)
{
    hid_t owner =
        checked(file, cm_file_has(file, group) ? H5Gopen2(file->id, group, H5P_DEFAULT)
                                               : H5Gcreate2(file->id, group, file->with_groups,
                                                            H5P_DEFAULT, H5P_DEFAULT));
    hid_t space = H5Screate(H5S_SCALAR);
    hid_t attribute = checked(file, H5Acreate2(owner, name, type, space, H5P_DEFAULT, H5P_DEFAULT));
    checked(file, H5Awrite(attribute, type, value));
    H5Aclose(attribute);
    H5Sclose(space);
    H5Gclose(owner);
}

void cm_file_put_text(struct cm_file *file, const char *group, const char *name, const char *text)
{
    char *valid = cm_format("%s", text ? text : "");
    cm_repair_utf8(valid);
    put_attribute(file, group, name, file->text, &valid);
    free(valid);
}

void cm_file_put_real(struct cm_file *file, const char *group, const char *name, double value)
{
    put_attribute(file, group, name, H5T_NATIVE_DOUBLE, &value);
}

void cm_file_put_integer(struct cm_file *file, const char *group, const char *name, int64_t value)
{
    put_attribute(file, group, name, H5T_NATIVE_INT64, &value);
}

/* The type of a row in memory; given a `stored` type, only of the columns that it has. */
static hid_t row_type(const struct cm_file *file, const struct cm_table *table, hid_t stored)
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
        H5Tinsert(row, column->name, column->offset, type);
        H5Tclose(type);
    }
    return row;
}

static hid_t create_table(struct cm_file *file, const char *path, hid_t type)
{
    hsize_t none = 0, unlimited = H5S_UNLIMITED, chunk = CHUNK_BYTES / H5Tget_size(type);
    hid_t space = H5Screate_simple(1, &none, &unlimited), layout = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_chunk(layout, 1, &chunk);
    hid_t dataset = H5Dcreate2(file->id, path, type, space, file->with_groups, layout, H5P_DEFAULT);
    H5Pclose(layout);
    H5Sclose(space);
    return dataset;
}

static hsize_t length_of(hid_t dataset)
{
    hid_t space = H5Dget_space(dataset);
    hssize_t length = H5Sget_simple_extent_npoints(space);
    H5Sclose(space);
    return length < 0 ? 0 : (hsize_t)length;
}

/* Selects `count` along the first dimension and all along the second, and makes a twin in memory.
 */
static void select_rows(hid_t dataset, hsize_t first, hsize_t count, hid_t *memory, hid_t *stored)
{
    hsize_t start[2] = {first, 0}, extent[H5S_MAX_RANK] = {0};
    *stored = H5Dget_space(dataset);
    int dimensions = H5Sget_simple_extent_dims(*stored, extent, NULL);
    extent[0] = count;
    *memory = dimensions == 1 || dimensions == 2 ? H5Screate_simple(dimensions, extent, NULL) : -1;
    if (*memory >= 0)
        H5Sselect_hyperslab(*stored, H5S_SELECT_SET, start, NULL, extent, NULL);
}

static void write_rows(struct cm_file *file, hid_t dataset, hid_t type, hsize_t first,
                       hsize_t count, const void *rows)
{
    hid_t memory, stored;
    select_rows(dataset, first, count, &memory, &stored);
    checked(file, H5Dwrite(dataset, type, memory, stored, H5P_DEFAULT, rows));
    H5Sclose(memory);
    H5Sclose(stored);
}

void cm_file_append(struct cm_file *file, const char *path, const struct cm_table *table,
                    const void *rows, size_t count)
{
    hid_t type = row_type(file, table, -1);
    hid_t dataset = checked(file, cm_file_has(file, path) ? H5Dopen2(file->id, path, H5P_DEFAULT)
                                                          : create_table(file, path, type));
    hsize_t first = length_of(dataset), length = first + count;
    if (count && checked(file, H5Dset_extent(dataset, &length)) >= 0)
        write_rows(file, dataset, type, first, count, rows);
    checked(file, H5Dclose(dataset));
    H5Tclose(type);
}

static hid_t create_array(struct cm_file *file, const char *path, hid_t type, int dimensions,
                          const hsize_t *extent)
{
    hid_t space = H5Screate_simple(dimensions, extent, NULL);
    hid_t dataset =
        H5Dcreate2(file->id, path, type, space, file->with_groups, H5P_DEFAULT, H5P_DEFAULT);
    H5Sclose(space);
    return checked(file, dataset);
}

static void put_vector(struct cm_file *file, const char *path, hid_t type, const void *values,
                       hsize_t count)
{
    hid_t dataset = create_array(file, path, type, 1, &count);
    write_rows(file, dataset, type, 0, count, values);
    checked(file, H5Dclose(dataset));
}

void cm_file_put_integers(struct cm_file *file, const char *path, const int64_t *values,
                          size_t count)
{
    put_vector(file, path, H5T_NATIVE_INT64, values, count);
}

void cm_file_put_reals(struct cm_file *file, const char *path, const double *values, size_t count)
{
    put_vector(file, path, H5T_NATIVE_DOUBLE, values, count);
}

void cm_file_start_matrix(struct cm_file *file, const char *path, size_t rows, size_t columns)
{
    if (file->matrix >= 0)
        checked(file, H5Dclose(file->matrix));
    file->matrix = create_array(file, path, H5T_NATIVE_DOUBLE, 2, (hsize_t[]){rows, columns});
}

void cm_file_put_row(struct cm_file *file, size_t row, const double *values)
{
    write_rows(file, file->matrix, H5T_NATIVE_DOUBLE, row, 1, values);
}

void cm_file_copy(struct cm_file *to, struct cm_file *from, const char *group)
{
    checked(to, H5Ocopy(from->id, group, to->id, group, H5P_DEFAULT, to->with_groups));
}

static bool get_attribute(struct cm_file *file, const char *group, const char *name, hid_t type,
                          void *value)
{
    hid_t attribute = H5Aopen_by_name(file->id, group, name, H5P_DEFAULT, H5P_DEFAULT);
    hid_t space = H5Aget_space(attribute);
    bool ok = H5Sget_simple_extent_npoints(space) == 1 && H5Aread(attribute, type, value) >= 0;
    H5Sclose(space);
    H5Aclose(attribute);
    return ok;
}

/* Turns a string that HDF5 allocated into one for free(). */
static char *adopt_text(char *text)
{
    char *copy = text ? cm_format("%s", text) : NULL;
    H5free_memory(text);
    if (copy)
        cm_repair_utf8(copy);
    return copy;
}

char *cm_file_get_text(struct cm_file *file, const char *group, const char *name)
{
    char *text = NULL;
    return get_attribute(file, group, name, file->text, &text) ? adopt_text(text) : NULL;
}

int64_t cm_file_get_integer(struct cm_file *file, const char *group, const char *name)
{
    int64_t value;
    return get_attribute(file, group, name, H5T_NATIVE_INT64, &value) ? value : -1;
}

double cm_file_get_real(struct cm_file *file, const char *group, const char *name)
{
    double value;
    return get_attribute(file, group, name, H5T_NATIVE_DOUBLE, &value) ? value : NAN;
}

/* A vector counts as one row. The limit keeps a damaged length from an allocation. */
static void visit_numbers(struct cm_file *file, const char *path, int dimensions,
                          cm_matrix_visit *visit, void *context)
{
    enum { LONGEST = 1 << 26 };
    if (!cm_file_has(file, path))
        return;
    hsize_t extent[H5S_MAX_RANK] = {0};
    hid_t dataset = H5Dopen2(file->id, path, H5P_DEFAULT), space = H5Dget_space(dataset);
    bool ok = H5Sget_simple_extent_dims(space, extent, NULL) == dimensions &&
              extent[0] <= LONGEST && extent[1] <= LONGEST;
    hsize_t rows = dimensions == 1 ? 1 : extent[0], length = extent[dimensions - 1];
    double *values = cm_allocate(ok ? length : 0, sizeof *values);
    for (hsize_t row = 0; ok && length && row < rows; row++) {
        hid_t memory, stored;
        select_rows(dataset, row, dimensions == 1 ? length : 1, &memory, &stored);
        ok = H5Dread(dataset, H5T_NATIVE_DOUBLE, memory, stored, H5P_DEFAULT, values) >= 0;
        H5Sclose(memory);
        H5Sclose(stored);
        if (ok)
            visit(context, row, values, length);
    }
    free(values);
    H5Sclose(space);
    H5Dclose(dataset);
    errno = 0;
    checked(file, ok ? 0 : -1);
}

void cm_file_visit_matrix(struct cm_file *file, const char *path, cm_matrix_visit *visit,
                          void *context)
{
    visit_numbers(file, path, 2, visit, context);
}

struct vector {
    double *values;
    size_t count;
};

static void copy_vector(void *vector, size_t row, const double *values, size_t count)
{
    (void)row;
    double *copy = memcpy(cm_allocate(count, sizeof *copy), values, count * sizeof *copy);
    *(struct vector *)vector = (struct vector){copy, count};
}

double *cm_file_get_reals(struct cm_file *file, const char *path, size_t *count)
{
    struct vector vector = {0};
    visit_numbers(file, path, 1, copy_vector, &vector);
    *count = vector.count;
    return vector.values;
}

static bool read_batch(hid_t dataset, hid_t type, hsize_t first, size_t count, struct cm_rows *rows)
{
    size_t start = rows->count;
    for (size_t i = 0; i < count; i++)
        cm_rows_add(rows);
    hid_t memory, stored;
    select_rows(dataset, first, count, &memory, &stored);
    bool ok = H5Sget_simple_extent_ndims(stored) == 1 &&
              H5Dread(dataset, type, memory, stored, H5P_DEFAULT, cm_rows_at(rows, start)) >= 0;
    H5Sclose(memory);
    H5Sclose(stored);
    rows->count = ok ? rows->count : start;
    for (size_t i = start; i < rows->count; i++) {
        for (const struct cm_column *column = rows->table->columns; column->name; column++) {
            char **text = cm_cell(cm_rows_at(rows, i), column);
            if (cm_column_owns_text(column))
                *text = adopt_text(*text);
            else if (column->type == CM_FIXED_COLUMN)
                ((char *)text)[column->size - 1] = '\0';
        }
    }
    return ok;
}

/*
 * In batches, so that a damaged length fails on a read and not on an allocation. Given a file `to`,
 * each batch is appended there and forgotten; given `visit`, it is shown to that and forgotten.
 */
static bool read_rows(struct cm_file *file, const char *path, struct cm_rows *rows,
                      struct cm_file *to, cm_row_visit *visit, void *context)
{
    enum { BATCH = 4096 };
    hid_t dataset = H5Dopen2(file->id, path, H5P_DEFAULT), stored = H5Dget_type(dataset);
    bool ok = H5Tget_class(stored) == H5T_COMPOUND;
    hid_t type = ok ? row_type(file, rows->table, stored) : -1;
    for (hsize_t first = 0, length = length_of(dataset); ok && first < length; first += BATCH) {
        ok =
            read_batch(dataset, type, first, length - first < BATCH ? length - first : BATCH, rows);
        if (to)
            cm_file_append(to, path, rows->table, rows->data, rows->count);
        for (size_t i = 0; visit && i < rows->count; i++)
            visit(context, cm_rows_at(rows, i));
        if (to || visit)
            cm_rows_free(rows);
    }
    H5Tclose(type);
    H5Tclose(stored);
    H5Dclose(dataset);
    errno = 0;
    return checked(file, ok ? 0 : -1) == 0;
}

bool cm_file_get_rows(struct cm_file *file, const char *path, struct cm_rows *rows)
{
    return read_rows(file, path, rows, NULL, NULL, NULL);
}

bool cm_file_visit_rows(struct cm_file *file, const char *path, const struct cm_table *table,
                        cm_row_visit *visit, void *context)
{
    return read_rows(file, path, &(struct cm_rows){table}, NULL, visit, context);
}

void cm_file_append_from(struct cm_file *to, struct cm_file *from, const char *path,
                         const struct cm_table *table)
{
    cm_file_append(to, path, table, NULL, 0);
    read_rows(from, path, &(struct cm_rows){table}, to, NULL, NULL);
}

void cm_hdf5_version(char *text, size_t size)
{
    unsigned major = 0, minor = 0, release = 0;
    H5dont_atexit();
    H5get_libversion(&major, &minor, &release);
    snprintf(text, size, "%u.%u.%u", major, minor, release);
}

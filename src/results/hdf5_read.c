#include "config.h"

#include "src/results/hdf5_handle.h"

#include "src/support/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Negative if there is none. One that is there and will not open is damage. */
static hid_t open_attribute(struct cm_file *file, const char *group, const char *name)
{
    hid_t attribute = H5Aopen_by_name(file->id, group, name, H5P_DEFAULT, H5P_DEFAULT);
    if (attribute < 0 && cm_file_has(file, group) &&
        H5Aexists_by_name(file->id, group, name, H5P_DEFAULT) != 0)
        cm_hdf5_damaged(file, group, name);
    return attribute;
}

static bool read_one(hid_t attribute, hid_t type, void *value)
{
    hid_t space = H5Aget_space(attribute);
    bool ok = H5Sget_simple_extent_npoints(space) == 1 && H5Aread(attribute, type, value) >= 0;
    H5Sclose(space);
    return ok;
}

static bool get_number(struct cm_file *file, const char *group, const char *name, hid_t type,
                       void *value)
{
    hid_t attribute = open_attribute(file, group, name);
    if (attribute < 0)
        return false;
    bool ok = read_one(attribute, type, value);
    if (!ok)
        cm_hdf5_damaged(file, group, name);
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

/*
 * In the type that it is stored in. Another program may have set a label, and HDF5 converts neither
 * between ASCII and UTF-8 nor between fixed and variable lengths.
 */
static bool read_text(hid_t attribute, hid_t type, char **text)
{
    if (H5Tget_class(type) != H5T_STRING)
        return false;
    if (H5Tis_variable_str(type) > 0) {
        char *theirs = NULL;
        bool ok = read_one(attribute, type, &theirs);
        *text = adopt_text(theirs);
        return ok;
    }
    *text = cm_allocate(H5Tget_size(type) + 1, 1);
    bool ok = read_one(attribute, type, *text);
    cm_repair_utf8(*text);
    return ok;
}

char *cm_file_get_text(struct cm_file *file, const char *group, const char *name)
{
    hid_t attribute = open_attribute(file, group, name);
    if (attribute < 0)
        return NULL;
    char *text = NULL;
    hid_t type = H5Aget_type(attribute);
    cm_guard_enter(file->guard, group);
    if (!read_text(attribute, type, &text))
        cm_hdf5_damaged(file, group, name);
    cm_guard_leave(file->guard);
    H5Tclose(type);
    H5Aclose(attribute);
    return text;
}

int64_t cm_file_get_integer(struct cm_file *file, const char *group, const char *name)
{
    int64_t value;
    return get_number(file, group, name, H5T_NATIVE_INT64, &value) ? value : -1;
}

double cm_file_get_real(struct cm_file *file, const char *group, const char *name)
{
    double value;
    return get_number(file, group, name, H5T_NATIVE_DOUBLE, &value) ? value : NAN;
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
        cm_hdf5_select(dataset, row, dimensions == 1 ? length : 1, &memory, &stored);
        ok = H5Dread(dataset, H5T_NATIVE_DOUBLE, memory, stored, H5P_DEFAULT, values) >= 0;
        H5Sclose(memory);
        H5Sclose(stored);
        if (ok)
            visit(context, row, values, length);
    }
    free(values);
    H5Sclose(space);
    H5Dclose(dataset);
    if (!ok)
        cm_hdf5_damaged(file, path, NULL);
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

static bool read_batch(struct cm_file *file, const char *path, hid_t dataset, hid_t type,
                       hsize_t first, size_t count, struct cm_rows *rows)
{
    size_t start = rows->count;
    for (size_t i = 0; i < count; i++)
        cm_rows_add(rows);
    hid_t memory, stored;
    cm_hdf5_select(dataset, first, count, &memory, &stored);
    cm_guard_enter(file->guard, path);
    bool ok = H5Sget_simple_extent_ndims(stored) == 1 &&
              H5Dread(dataset, type, memory, stored, H5P_DEFAULT, cm_rows_at(rows, start)) >= 0;
    cm_guard_leave(file->guard);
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
static void read_rows(struct cm_file *file, const char *path, struct cm_rows *rows,
                      struct cm_file *to, cm_row_visit *visit, void *context)
{
    enum { BATCH = 1024 }; /* far within the guard's time, even under a sanitizer */
    if (!cm_file_has(file, path))
        return;
    hid_t dataset = H5Dopen2(file->id, path, H5P_DEFAULT), stored = H5Dget_type(dataset);
    bool ok = H5Tget_class(stored) == H5T_COMPOUND;
    hid_t type = ok ? cm_hdf5_row_type(file, rows->table, stored) : -1;
    hsize_t length = ok ? cm_hdf5_length(file, dataset) : 0;
    for (hsize_t first = 0; ok && first < length; first += BATCH) {
        size_t count = length - first < BATCH ? length - first : BATCH;
        ok = read_batch(file, path, dataset, type, first, count, rows);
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
    if (!ok)
        cm_hdf5_damaged(file, path, NULL);
}

void cm_file_get_rows(struct cm_file *file, const char *path, struct cm_rows *rows)
{
    read_rows(file, path, rows, NULL, NULL, NULL);
}

void cm_file_visit_rows(struct cm_file *file, const char *path, const struct cm_table *table,
                        cm_row_visit *visit, void *context)
{
    read_rows(file, path, &(struct cm_rows){table}, NULL, visit, context);
}

void cm_file_append_from(struct cm_file *to, struct cm_file *from, const char *path,
                         const struct cm_table *table)
{
    if (cm_file_has(from, path))
        cm_file_append(to, path, table, NULL, 0);
    read_rows(from, path, &(struct cm_rows){table}, to, NULL, NULL);
}

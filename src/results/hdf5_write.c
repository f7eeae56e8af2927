#include "config.h"

#include "src/results/hdf5_handle.h"

#include "src/support/text.h"

#include <stdlib.h>

enum { CHUNK_BYTES = 16 << 10 };

static void put_attribute(struct cm_file *file, const char *group, const char *name, hid_t type,
                          const void *value)
{
    hid_t owner = cm_hdf5_checked(
        file, cm_file_has(file, group)
                  ? H5Gopen2(file->id, group, H5P_DEFAULT)
                  : H5Gcreate2(file->id, group, file->with_groups, H5P_DEFAULT, H5P_DEFAULT));
    hid_t space = H5Screate(H5S_SCALAR);
    hid_t attribute =
        cm_hdf5_checked(file, H5Acreate2(owner, name, type, space, H5P_DEFAULT, H5P_DEFAULT));
    cm_hdf5_checked(file, H5Awrite(attribute, type, value));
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

void cm_file_put_json(struct cm_file *file, const char *group, const char *name, json_t *value)
{
    char *text = json_dumps(value, 0);
    cm_file_put_text(file, group, name, text);
    free(text);
    json_decref(value);
}

void cm_file_put_real(struct cm_file *file, const char *group, const char *name, double value)
{
    put_attribute(file, group, name, H5T_NATIVE_DOUBLE, &value);
}

void cm_file_put_integer(struct cm_file *file, const char *group, const char *name, int64_t value)
{
    put_attribute(file, group, name, H5T_NATIVE_INT64, &value);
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

static void write_rows(struct cm_file *file, hid_t dataset, hid_t type, hsize_t first,
                       hsize_t count, const void *rows)
{
    hid_t memory, stored;
    cm_hdf5_select(dataset, first, count, &memory, &stored);
    cm_hdf5_checked(file, H5Dwrite(dataset, type, memory, stored, H5P_DEFAULT, rows));
    H5Sclose(memory);
    H5Sclose(stored);
}

void cm_file_append(struct cm_file *file, const char *path, const struct cm_table *table,
                    const void *rows, size_t count)
{
    hid_t type = cm_hdf5_row_type(file, table, -1);
    hid_t dataset =
        cm_hdf5_checked(file, cm_file_has(file, path) ? H5Dopen2(file->id, path, H5P_DEFAULT)
                                                      : create_table(file, path, type));
    hsize_t first = cm_hdf5_length(dataset), length = first + count;
    if (count && cm_hdf5_checked(file, H5Dset_extent(dataset, &length)) >= 0)
        write_rows(file, dataset, type, first, count, rows);
    cm_hdf5_checked(file, H5Dclose(dataset));
    H5Tclose(type);
}

static hid_t create_array(struct cm_file *file, const char *path, hid_t type, int dimensions,
                          const hsize_t *extent)
{
    hid_t space = H5Screate_simple(dimensions, extent, NULL);
    hid_t dataset =
        H5Dcreate2(file->id, path, type, space, file->with_groups, H5P_DEFAULT, H5P_DEFAULT);
    H5Sclose(space);
    return cm_hdf5_checked(file, dataset);
}

static void put_vector(struct cm_file *file, const char *path, hid_t type, const void *values,
                       hsize_t count)
{
    hid_t dataset = create_array(file, path, type, 1, &count);
    write_rows(file, dataset, type, 0, count, values);
    cm_hdf5_checked(file, H5Dclose(dataset));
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
        cm_hdf5_checked(file, H5Dclose(file->matrix));
    file->matrix = create_array(file, path, H5T_NATIVE_DOUBLE, 2, (hsize_t[]){rows, columns});
}

void cm_file_put_row(struct cm_file *file, size_t row, const double *values)
{
    write_rows(file, file->matrix, H5T_NATIVE_DOUBLE, row, 1, values);
}

void cm_file_copy(struct cm_file *to, struct cm_file *from, const char *group)
{
    cm_hdf5_checked(to, H5Ocopy(from->id, group, to->id, group, H5P_DEFAULT, to->with_groups));
}

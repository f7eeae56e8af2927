#include "config.h"

#include "src/results/hdf5_handle.h"

#include "src/support/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* A table's chunk; and the most in an array's, or in an array that lies within its header. */
enum { CHUNK_BYTES = 16 << 10, ARRAY_CHUNK_BYTES = 48 << 10 };

/*
 * Makes the group that `length` bytes of the path name, and those above it. Their attributes stay
 * in their headers: before 1.14.4, H5Ocopy crashes on text in the storage that a ninth would bring.
 */
static void make_groups(struct cm_file *file, const char *path, size_t length)
{
    enum { MOST_ATTRIBUTES = 1000 };
    char *group = cm_format("%.*s", (int)length, path);
    if (!cm_file_has(file, group)) {
        make_groups(file, group, strrchr(group, '/') - group);
        hid_t creation = H5Pcreate(H5P_GROUP_CREATE);
        cm_hdf5_checked(file, H5Pset_attr_phase_change(creation, MOST_ATTRIBUTES, MOST_ATTRIBUTES));
        hid_t made = H5Gcreate2(file->id, group, H5P_DEFAULT, creation, H5P_DEFAULT);
        cm_hdf5_checked(file, H5Gclose(cm_hdf5_checked(file, made)));
        H5Pclose(creation);
    }
    free(group);
}

static void make_groups_above(struct cm_file *file, const char *path)
{
    make_groups(file, path, strrchr(path, '/') - path);
}

static void put_attribute(struct cm_file *file, const char *group, const char *name, hid_t type,
                          const void *value)
{
    make_groups(file, group, strlen(group));
    hid_t owner = cm_hdf5_checked(file, H5Gopen2(file->id, group, H5P_DEFAULT));
    hid_t space = H5Screate(H5S_SCALAR);
    hid_t attribute =
        cm_hdf5_checked(file, H5Acreate2(owner, name, type, space, H5P_DEFAULT, H5P_DEFAULT));
    cm_hdf5_checked(file, H5Awrite(attribute, type, value));
    cm_hdf5_checked(file, H5Aclose(attribute));
    H5Sclose(space);
    cm_hdf5_checked(file, H5Gclose(owner));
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

static void use_checksummed_chunks(struct cm_file *file, hid_t layout, int dimensions,
                                   const hsize_t *chunk)
{
    cm_hdf5_checked(file, H5Pset_chunk(layout, dimensions, chunk));
    cm_hdf5_checked(file, H5Pset_fletcher32(layout));
}

static hid_t create_table(struct cm_file *file, const char *path, hid_t type)
{
    hsize_t none = 0, unlimited = H5S_UNLIMITED, chunk = CHUNK_BYTES / H5Tget_size(type);
    hid_t space = H5Screate_simple(1, &none, &unlimited), layout = H5Pcreate(H5P_DATASET_CREATE);
    use_checksummed_chunks(file, layout, 1, &chunk);
    make_groups_above(file, path);
    hid_t dataset = H5Dcreate2(file->id, path, type, space, H5P_DEFAULT, layout, H5P_DEFAULT);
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
    hsize_t first = cm_hdf5_length(file, dataset), length = first + count;
    if (count && cm_hdf5_checked(file, H5Dset_extent(dataset, &length)) >= 0)
        write_rows(file, dataset, type, first, count, rows);
    cm_hdf5_checked(file, H5Dclose(dataset));
    H5Tclose(type);
}

/* Of the fewest equal pieces, since the last chunk is stored whole. */
static hsize_t piece_length(hsize_t length, hsize_t most)
{
    hsize_t pieces = (length + most - 1) / most;
    return (length + pieces - 1) / pieces;
}

/* A small array goes in its header: Fletcher's sum passes a chunk that has been zeroed whole. */
static hid_t lay_out_array(struct cm_file *file, hid_t type, int dimensions, const hsize_t *extent)
{
    hid_t layout = H5Pcreate(H5P_DATASET_CREATE);
    hsize_t most = ARRAY_CHUNK_BYTES / H5Tget_size(type);
    hsize_t columns = dimensions == 2 ? extent[1] : 1, count = extent[0] * columns;
    if (count > most) {
        hsize_t width = piece_length(columns, most);
        use_checksummed_chunks(file, layout, dimensions,
                               (hsize_t[]){piece_length(extent[0], most / width), width});
    } else if (count) {
        cm_hdf5_checked(file, H5Pset_layout(layout, H5D_COMPACT));
    }
    return layout;
}

static hid_t create_array(struct cm_file *file, const char *path, hid_t type, int dimensions,
                          const hsize_t *extent)
{
    hid_t space = H5Screate_simple(dimensions, extent, NULL);
    hid_t layout = lay_out_array(file, type, dimensions, extent);
    make_groups_above(file, path);
    hid_t dataset = H5Dcreate2(file->id, path, type, space, H5P_DEFAULT, layout, H5P_DEFAULT);
    H5Pclose(layout);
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
    make_groups_above(to, group);
    bool sound = !to->failed;
    errno = 0;
    herr_t status = H5Ocopy(from->id, group, to->id, group, H5P_DEFAULT, H5P_DEFAULT);
    /* HDF5 does not say which file was at fault. */
    if (cm_hdf5_checked(to, status) < 0 && sound && errno != ENOSPC && errno != EDQUOT &&
        errno != EFBIG && errno != EIO && errno != ESTALE)
        cm_hdf5_damaged(from, group, NULL);
}

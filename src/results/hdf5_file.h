/*
 * An HDF5 file, by absolute paths within it. Groups on the way to a path are made as needed. A
 * failed write or read is remembered and reported by cm_file_close, so callers check once.
 */
#ifndef CM_HDF5_FILE_H
#define CM_HDF5_FILE_H

#include "src/results/table.h"

#include <jansson.h>

struct cm_file;

/* Always gives a file, which must be closed. */
struct cm_file *cm_file_create(const char *path);
/* For reading; NULL and the cause if that fails. */
struct cm_file *cm_file_open(const char *path, struct cm_error *);
/* True if all went well; what was written is then on the disk. */
bool cm_file_close(struct cm_file *, struct cm_error *);

/* Attributes of a group. */
void cm_file_put_text(struct cm_file *, const char *group, const char *name, const char *text);
/* As text. Takes over the reference. */
void cm_file_put_json(struct cm_file *, const char *group, const char *name, json_t *);
void cm_file_put_real(struct cm_file *, const char *group, const char *name, double);
void cm_file_put_integer(struct cm_file *, const char *group, const char *name, int64_t);

/* Adds rows to a table, which the first call makes. */
void cm_file_append(struct cm_file *, const char *path, const struct cm_table *, const void *rows,
                    size_t count);
void cm_file_put_integers(struct cm_file *, const char *path, const int64_t *, size_t count);
void cm_file_put_reals(struct cm_file *, const char *path, const double *, size_t count);
/* Starts a float64 matrix, which cm_file_put_row then fills, so that it is never all in memory. */
void cm_file_start_matrix(struct cm_file *, const char *path, size_t rows, size_t columns);
void cm_file_put_row(struct cm_file *, size_t row, const double *values);
/* Copies a group and all below it to the same path. */
void cm_file_copy(struct cm_file *to, struct cm_file *from, const char *group);
/* Adds a table's rows, if it is there, to the one at the same path, never holding many. */
void cm_file_append_from(struct cm_file *to, struct cm_file *from, const char *path,
                         const struct cm_table *);

bool cm_file_has(struct cm_file *, const char *path);
/* NULL if there is no such attribute; the caller frees it. */
char *cm_file_get_text(struct cm_file *, const char *group, const char *name);
/* -1 if there is no such attribute. */
int64_t cm_file_get_integer(struct cm_file *, const char *group, const char *name);
/* NaN if there is no such attribute. */
double cm_file_get_real(struct cm_file *, const char *group, const char *name);
/* A vector of any numbers, to free; one that is not there has none. */
double *cm_file_get_reals(struct cm_file *, const char *path, size_t *count);
/* Each row of a matrix in turn, if it is there. */
typedef void cm_matrix_visit(void *context, size_t row, const double *values, size_t count);
void cm_file_visit_matrix(struct cm_file *, const char *path, cm_matrix_visit *, void *context);
/* Each row of a table in turn, never holding many. A table that is not there has none. */
typedef void cm_row_visit(void *context, const void *row);
void cm_file_visit_rows(struct cm_file *, const char *path, const struct cm_table *, cm_row_visit *,
                        void *context);
/* Adds a table's rows. Columns that only the file has are ignored; those it lacks are null. */
void cm_file_get_rows(struct cm_file *, const char *path, struct cm_rows *);

void cm_hdf5_version(char *text, size_t size);

#endif

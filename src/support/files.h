/* Reading small files, and finding the program's own. */
#ifndef CM_FILES_H
#define CM_FILES_H

#include "src/support/support.h"

/* A whole text file of at most 1 MiB, which the caller frees; or NULL and the cause. */
char *cm_read_text(const char *path, struct cm_error *);
/* The same with another limit. */
char *cm_read_long_text(const char *path, int mebibytes, struct cm_error *);

/* The first line of a file such as those of sysfs, trimmed. False if it cannot be read. */
bool cm_read_line(char *line, size_t size, const char *format, ...) CM_PRINTF(3);
/* The number that such a file starts with, or NaN. */
double cm_read_number(const char *format, ...) CM_PRINTF(1);

bool cm_is_regular_file(const char *path);
/* By its first bytes. */
bool cm_is_hdf5(const char *path);

/*
 * The path of one of the program's data files, such as "jobs/peaks.yaml": in the source tree when
 * the program runs from its build folder, else in the installation. The caller frees it.
 */
char *cm_data_path(const char *relative);

#endif

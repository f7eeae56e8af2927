/* Reading small files, and finding the program's own. */
#ifndef CM_FILES_H
#define CM_FILES_H

#include "src/support/support.h"

/* Each of these five gives a whole file and a NUL, to free; or NULL and the cause. */

/* One that a person wrote, of at most 1 MiB, in UTF-8 or marked UTF-16. See cm_tidy_text. */
char *cm_read_text(const char *path, struct cm_error *);
/* The same with another limit, and before cm_tidy_text. */
char *cm_read_untidy_text(const char *path, int mebibytes, struct cm_error *);
/* Text as it is, for a file that another program reads too. */
char *cm_read_verbatim(const char *path, int mebibytes, struct cm_error *);
/* The bytes that an open file has left, with a zero after them. */
char *cm_read_rest(int file, const char *name, int mebibytes, size_t *length, struct cm_error *);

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

/* Of the YAML files in such a folder, sorted and ended by NULL; free with cm_free_names. */
char **cm_installed_names(const char *folder);
void cm_free_names(char **names);
/* Of one of them, to free. */
char *cm_installed_path(const char *folder, const char *name);

/* A path that `file` names, taken from its folder unless it is absolute. To free. */
char *cm_path_beside(const char *file, const char *name);

#endif

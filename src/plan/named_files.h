/* The files that parameters name. Each is read once, and kept for as long as the program runs. */
#ifndef CM_NAMED_FILES_H
#define CM_NAMED_FILES_H

#include <clustermark/workload.h>

/* The file's number, from 1; or -1 and the cause. */
int64_t cm_name_file(const char *path, struct cm_error *);
/* NULL for 0. The path is valid UTF-8. */
const struct cm_text_file *cm_named_file(int64_t number);
/* Of its text, which is what identifies a case, wherever the file lies. */
uint64_t cm_named_file_digest(int64_t number);

#endif

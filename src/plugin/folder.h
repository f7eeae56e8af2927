/* A folder to compile in. */
#ifndef CM_PLUGIN_FOLDER_H
#define CM_PLUGIN_FOLDER_H

#include "src/support/support.h"

/* A new one in $TMPDIR: its real path, to free; or NULL and the cause. */
char *cm_make_temporary_folder(struct cm_error *);
/* With all that is in it. */
void cm_remove_folder(const char *path);

#endif

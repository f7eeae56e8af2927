/* What a plug-in's source says of itself. */
#ifndef CM_PLUGIN_SOURCE_H
#define CM_PLUGIN_SOURCE_H

#include "src/plugin/plugin.h"

/* Turns comments and a byte-order mark into blanks, and keeps the lines. */
void cm_blank_comments(char *text);
/* From text without comments: the operation, the parameters and the count of variants. */
bool cm_read_declarations(const char *text, struct cm_plugin_file *, struct cm_error *);
/* From the same: adds the names in each #include "NAME". */
void cm_read_includes(const char *text, struct cm_words *names);

/* The user's additions to the compiler's command; never NULL. */
const char *cm_plugin_flags(enum cm_backend);

#endif

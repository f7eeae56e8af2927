/* A list of texts, such as a command's. */
#ifndef CM_WORDS_H
#define CM_WORDS_H

#include "src/support/text.h"

/* Start it zeroed. Once it has an item, NULL follows the last. */
struct cm_words {
    int count;
    char **items;
};

void cm_words_add(struct cm_words *, const char *format, ...) CM_PRINTF(2);
/* Adds the pieces of `text` that lie between separators and are not empty. */
void cm_words_split(struct cm_words *, const char *text, const char *separators);
/* To free. */
char *cm_words_join(const struct cm_words *, const char *between);
void cm_words_free(struct cm_words *);

bool cm_has_control_character(const char *text);

#endif

/* From the bytes of a log to its words and numbers. */
#ifndef CM_LEXER_H
#define CM_LEXER_H

#include "src/import/log.h"
#include "src/support/text.h"

#define CM_DIGITS "0123456789"

/* Valid UTF-8 to free, from that or UTF-16: with \n for line ends, and no terminal codes. */
char *cm_plain_text(const char *bytes, size_t length);

/* A copy to free, with single blanks between the words and none round them. */
char *cm_squeeze(const char *text);

enum { CM_MOST_WORDS = 96 };

/* Of a longer line, the last word is all the rest. */
struct cm_line_words {
    int count;
    char *at[CM_MOST_WORDS];
    char *copy; /* to free */
};
/* The text must have been squeezed. */
void cm_split_words(const char *text, struct cm_line_words *);

/* Up to 18 digits, and nothing else. */
bool cm_read_count(const char *word, int64_t *);
/* A decimal number that is finite and not negative. */
bool cm_read_figure(const char *word, struct cm_figure *);
/* Whether a reader would take it for a number, as with -1, 1,5 and nan. */
bool cm_is_numeric(const char *word);

#endif

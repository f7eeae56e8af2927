/* Names and numbers, as users type and read them. */
#ifndef CM_TEXT_H
#define CM_TEXT_H

#include "src/support/support.h"

/* The index of `name` in a list ended by NULL, in any letter case, or -1. */
int cm_find_name(const char *name, const char *const *names);

/* Sets "unknown WHAT 'name'", with the nearest name and the others. Always returns false. */
bool cm_unknown_name(struct cm_error *, const char *what, const char *name,
                     const char *const *names);

/* A whole number such as 12, 1e6, 4K, 1.5G or 1 GiB. Suffixes are powers of 1024. */
bool cm_parse_integer(const char *text, int64_t *value, struct cm_error *);
/* A finite number above zero. */
bool cm_parse_positive(const char *text, double *value, struct cm_error *);

/* Short text returned by value, for use within one expression. */
struct cm_word {
    char text[48];
};
/* "4M" where that is exact, else the plain number. */
struct cm_word cm_size_word(int64_t bytes);
/* Three significant digits and an SI prefix, such as "1.25 GB/s"; "-" for NaN. */
struct cm_word cm_si_word(double value, const char *unit);
/* Three significant digits and a binary prefix, such as "1.50 GiB". */
struct cm_word cm_memory_word(double bytes);

/* "0-3,8" for ascending numbers. The caller frees it. */
char *cm_format_ranges(const int *numbers, int count);

/* The words as a shell would take them again, to free. */
char *cm_quote_words(int count, char *const *words);

/* Replaces each byte that is not part of valid UTF-8 with '?'. */
void cm_repair_utf8(char *text);
/* Removes blanks from both ends, in place, and returns the new start. */
char *cm_trim(char *text);
/* Copies as much as fits. */
void cm_copy_text(char *to, size_t size, const char *from);

#endif

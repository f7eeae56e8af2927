/* Names and numbers, as users type and read them. docs/files.md says what is accepted. */
#ifndef CM_TEXT_H
#define CM_TEXT_H

#include "src/support/support.h"

/* Short text returned by value, for use within one expression. */
struct cm_word {
    char text[48];
};

/* ---- text.c ---- */

/* The index of `name` in a list ended by NULL, in any letter case, or -1. */
int cm_find_name(const char *name, const char *const *names);
/* 1 for true, on, yes or 1, in any letter case; 0 for their opposites; else -1. */
int cm_find_truth(const char *word);

/* Sets "unknown WHAT 'name'", with the nearest name or else all. Always returns false. */
bool cm_unknown_name(struct cm_error *, const char *what, const char *name,
                     const char *const *names);
/* Adds " a, b, c" to the message that has been set. Always returns false. */
bool cm_list_names(struct cm_error *, const char *const *names);

/* The words as a shell would take them again, to free. */
char *cm_quote_words(int count, char *const *words);
/* Mixes the text into a digest, which starts at 0. Stored keys depend on how. */
uint64_t cm_hash_text(uint64_t digest, const char *text);
/* Copies as much as fits. */
void cm_copy_text(char *to, size_t size, const char *from);

/* ---- numbers.c. The parsers allow blanks around a number. ---- */

/* A whole number such as 12, 1e6, 4K, 1.5G or 1 GiB. Suffixes are powers of 1024. */
bool cm_parse_integer(const char *text, int64_t *value, struct cm_error *);
/* The same, from `least` to `most`. */
bool cm_parse_count(const char *text, int least, int most, int *count, struct cm_error *);
/* A finite number, with no suffix. */
bool cm_parse_real(const char *text, double *value, struct cm_error *);
/* The same, above zero. */
bool cm_parse_positive(const char *text, double *value, struct cm_error *);
#define CM_COMMA_ADVICE "write a number with a decimal point, and no commas"

/* "4M" where that is exact, else the plain number. */
struct cm_word cm_size_word(int64_t bytes);
/* Three significant digits and an SI prefix, such as "1.25 GB/s"; "-" for NaN. */
struct cm_word cm_si_word(double value, const char *unit);
/* Three significant digits and a binary prefix, such as "1.50 GiB". */
struct cm_word cm_memory_word(double bytes);
/* "0-3,8" for ascending numbers. The caller frees it. */
char *cm_format_ranges(const int *numbers, int count);

/* ---- characters.c. Blanks include line ends, Unicode's spaces, and marks of no width. ---- */

const char *cm_past_blanks(const char *text);
/* Removes blanks from both ends, in place, and returns the new start. */
char *cm_trim(char *text);
/* The length of the typographic quote that starts the text, or 0. */
int cm_curly_quote(const char *text);
/* Removes a pair of them that encloses the whole, in place, and returns the new start. */
char *cm_unquote(char *text);
/*
 * In place: each line ends with \n; and outside straight quotes each of Unicode's spaces becomes a
 * plain one, and marks of no width go, a byte-order mark among them.
 */
void cm_tidy_text(char *text);
/* Replaces each byte that is not part of valid UTF-8 with '?'. */
void cm_repair_utf8(char *text);
/* For a message: " (it has the character U+00A0)", of the first beyond ASCII; or empty. */
struct cm_word cm_odd_character(const char *text);

#endif

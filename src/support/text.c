#include "config.h"

#include "src/support/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

int cm_find_name(const char *name, const char *const *names)
{
    for (int i = 0; names[i]; i++)
        if (strcasecmp(name, names[i]) == 0)
            return i;
    return -1;
}

/* Edits that turn one name into the other, over the first LONGEST characters of each. */
static int edit_distance(const char *a, const char *b)
{
    enum { LONGEST = 48 };
    int rows = (int)strnlen(a, LONGEST), columns = (int)strnlen(b, LONGEST);
    int cost[LONGEST + 1][LONGEST + 1] = {{0}};
    for (int i = 0; i <= rows; i++) {
        for (int j = 0; j <= columns; j++) {
            int best = i + j;
            if (i && j) {
                best = cost[i - 1][j - 1] + (tolower((unsigned char)a[i - 1]) != b[j - 1]);
                best = cost[i - 1][j] < best ? cost[i - 1][j] + 1 : best;
                best = cost[i][j - 1] < best ? cost[i][j - 1] + 1 : best;
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1] &&
                cost[i - 2][j - 2] < best)
                best = cost[i - 2][j - 2] + 1;
            cost[i][j] = best;
        }
    }
    return cost[rows][columns];
}

bool cm_unknown_name(struct cm_error *error, const char *what, const char *name,
                     const char *const *names)
{
    char known[320] = "";
    const char *nearest = NULL;
    int least = 0, unlisted = 0;
    for (int i = 0; names[i]; i++) {
        size_t used = strlen(known);
        if (unlisted || used + strlen(names[i]) + 3 > sizeof known)
            unlisted++;
        else
            snprintf(known + used, sizeof known - used, "%s%s", i ? ", " : "", names[i]);
        /* One name holding the other, as seq_len holds seq, counts as a small slip. */
        bool holds = strlen(name) > 2 && strlen(names[i]) > 2 &&
                     (strcasestr(name, names[i]) || strcasestr(names[i], name));
        int distance = 2 * edit_distance(name, names[i]);
        distance = holds && distance > 3 ? 3 : distance;
        if (!nearest || distance < least) {
            nearest = names[i];
            least = distance;
        }
    }
    if (nearest && least <= (int)strlen(name) + 1)
        return cm_error_set(error, "unknown %s '%.60s'; did you mean '%s'?", what, name, nearest);
    if (unlisted)
        return cm_error_set(error, "unknown %s '%.60s'; choose from %s and %d more", what, name,
                            known, unlisted);
    return cm_error_set(error, "unknown %s '%.60s'; choose from %s", what, name, known);
}

/* The power of two that a suffix stands for, or -1. */
static int suffix_shift(const char *suffix)
{
    static const char letters[] = "KMGT";
    suffix += strspn(suffix, " ");
    if (!*suffix || strcasecmp(suffix, "B") == 0)
        return 0;
    const char *letter = strchr(letters, toupper((unsigned char)*suffix));
    if (!letter || (suffix[1] && strcasecmp(suffix + 1, "iB") && strcasecmp(suffix + 1, "i")))
        return -1;
    return 10 * (int)(letter - letters + 1);
}

bool cm_parse_integer(const char *text, int64_t *value, struct cm_error *error)
{
    char *end;
    /* A long double holds every 64-bit integer. */
    long double number = strtold(text, &end);
    bool decimal = end > text && strspn(text, "0123456789+-.eE") >= (size_t)(end - text);
    int shift = decimal ? suffix_shift(end) : -1;
    if (shift < 0 && decimal && strlen(end) >= 2 &&
        toupper((unsigned char)end[strlen(end) - 1]) == 'B')
        return cm_error_set(error, "'%.60s' is ambiguous; K, M and G are powers of 1024", text);
    if (shift < 0)
        return cm_error_set(error, "'%.60s' is not a number", text);
    number = ldexpl(number, shift);
    if (fabsl(number) >= 0x1p63L)
        return cm_error_set(error, "'%.60s' is too large: it overflows 64 bits", text);
    if (number != floorl(number))
        return cm_error_set(error, "'%.60s' is not a whole number", text);
    *value = (int64_t)number;
    return true;
}

bool cm_parse_positive(const char *text, double *value, struct cm_error *error)
{
    char *end;
    *value = strtod(text, &end);
    if (end == text || *end || !isfinite(*value))
        return cm_error_set(error, "'%.60s' is not a number", text);
    return *value > 0 || cm_error_set(error, "must be above 0, not %.60s", text);
}

struct cm_word cm_size_word(int64_t bytes)
{
    static const char *const suffixes[] = {"", "K", "M", "G", "T"};
    int step = 0;
    for (; bytes && bytes % 1024 == 0 && step < CM_LENGTH(suffixes) - 1; step++)
        bytes /= 1024;
    struct cm_word word;
    snprintf(word.text, sizeof word.text, "%" PRId64 "%s", bytes, suffixes[step]);
    return word;
}

static struct cm_word three_digits(double value, const char *prefix, const char *unit)
{
    struct cm_word word;
    int decimals = value < 9.995 ? 2 : value < 99.95 ? 1 : 0;
    snprintf(word.text, sizeof word.text, "%.*f %s%s", decimals, value, prefix, unit);
    return word;
}

struct cm_word cm_si_word(double value, const char *unit)
{
    static const char *const prefixes[] = {"n", "u", "m", "", "k", "M", "G", "T", "P", "E"};
    if (!isfinite(value))
        return (struct cm_word){"-"};
    int step = 3;
    for (; value >= 999.5 && step < CM_LENGTH(prefixes) - 1; step++)
        value /= 1000;
    for (; value > 0 && value < 0.9995 && step > 0; step--)
        value *= 1000;
    return three_digits(value, prefixes[step], unit);
}

struct cm_word cm_memory_word(double bytes)
{
    static const char *const prefixes[] = {"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"};
    if (!isfinite(bytes))
        return (struct cm_word){"-"};
    int step = 0;
    for (; bytes >= 1024 && step < CM_LENGTH(prefixes) - 1; step++)
        bytes /= 1024;
    return three_digits(bytes, prefixes[step], "B");
}

char *cm_format_ranges(const int *numbers, int count)
{
    char *text = cm_allocate((size_t)count + 1, 12), *end = text;
    for (int first = 0, last = 0; first < count; first = ++last) {
        while (last + 1 < count && numbers[last + 1] == numbers[last] + 1)
            last++;
        end += sprintf(end, "%s%d", first ? "," : "", numbers[first]);
        if (last > first)
            end += sprintf(end, "-%d", numbers[last]);
    }
    return text;
}

/* The length of the valid sequence at `bytes`, or 0. */
static int utf8_length(const unsigned char *bytes)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
        return 0;
    int length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint32_t code = bytes[0] & (0x7fu >> length);
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3fu);
    }
    bool surrogate = code >= 0xd800 && code < 0xe000;
    return code >= least[length] && code <= 0x10ffff && !surrogate ? length : 0;
}

void cm_repair_utf8(char *text)
{
    while (*text) {
        int length = utf8_length((const unsigned char *)text);
        if (!length)
            *text = '?';
        text += length ? length : 1;
    }
}

char *cm_trim(char *text)
{
    text += strspn(text, " \t\r\n");
    for (size_t length = strlen(text); length && strchr(" \t\r\n", text[length - 1]); length--)
        text[length - 1] = '\0';
    return text;
}

void cm_copy_text(char *to, size_t size, const char *from)
{
    size_t length = strnlen(from, size - 1);
    memcpy(to, from, length);
    to[length] = '\0';
}

char *cm_quote_words(int argc, char *const *argv)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";
    char *command;
    size_t size;
    FILE *out = open_memstream(&command, &size);
    if (!out)
        cm_abort("out of host memory");
    for (int i = 0; i < argc; i++) {
        const char *quote = *argv[i] && !argv[i][strspn(argv[i], plain)] ? "" : "'";
        fprintf(out, "%s%s", i ? " " : "", quote);
        for (const char *letter = argv[i]; *letter; letter++)
            fprintf(out, *letter == '\'' ? "'\\%c'" : "%c", *letter);
        fputs(quote, out);
    }
    fclose(out);
    return command;
}

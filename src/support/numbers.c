/* Numbers as people type and read them. Declared in text.h. */
#include "config.h"

#include "src/support/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool refuse_number(const char *text, struct cm_error *error)
{
    const char *comma = strchr(text, ',');
    if (comma && comma > text && isdigit((unsigned char)comma[-1]) &&
        isdigit((unsigned char)comma[1]))
        return cm_error_set(error, "'%.60s' is ambiguous; " CM_COMMA_ADVICE, text);
    return cm_error_set(error, "'%.60s' is not a number%s", text, cm_odd_character(text).text);
}

/* Gives the power of two of the suffix, if there is one, and moves past it. */
static int read_suffix(const char **text)
{
    static const char letters[] = "KMGT";
    const char *letter = **text ? strchr(letters, toupper((unsigned char)**text)) : NULL;
    *text += letter != NULL;
    if (letter && toupper((unsigned char)**text) != 'I')
        return 10 * (int)(letter - letters + 1);
    *text += letter != NULL;
    *text += toupper((unsigned char)**text) == 'B';
    return letter ? 10 * (int)(letter - letters + 1) : 0;
}

bool cm_parse_integer(const char *text, int64_t *value, struct cm_error *error)
{
    char *end;
    text = cm_past_blanks(text);
    /* A long double holds every 64-bit integer. */
    long double number = strtold(text, &end);
    if (end == text || strspn(text, "0123456789+-.eE") < (size_t)(end - text))
        return refuse_number(text, error);
    const char *rest = cm_past_blanks(end);
    int shift = read_suffix(&rest);
    if (shift && toupper((unsigned char)*rest) == 'B')
        return cm_error_set(error,
                            "'%.60s' is ambiguous; K, M and G are powers of 1024, as in %.*s", text,
                            rest - text < 60 ? (int)(rest - text) : 60, text);
    if (*cm_past_blanks(rest))
        return refuse_number(text, error);
    number = ldexpl(number, shift);
    if (fabsl(number) >= 0x1p63L)
        return cm_error_set(error, "'%.60s' is too large: it overflows 64 bits", text);
    if (number != floorl(number))
        return cm_error_set(error, "'%.60s' is not a whole number", text);
    *value = (int64_t)number;
    return true;
}

bool cm_parse_count(const char *text, int least, int most, int *count, struct cm_error *error)
{
    int64_t value = 0;
    if (!cm_parse_integer(text, &value, &(struct cm_error){0}) || value < least || value > most)
        return cm_error_set(error, "must be a whole number from %d to %d, not '%.60s'", least, most,
                            text);
    *count = (int)value;
    return true;
}

bool cm_parse_real(const char *text, double *value, struct cm_error *error)
{
    char *end;
    text = cm_past_blanks(text);
    *value = strtod(text, &end) + 0.0; /* not -0 */
    return (end > text && !*cm_past_blanks(end) && isfinite(*value)) || refuse_number(text, error);
}

bool cm_parse_positive(const char *text, double *value, struct cm_error *error)
{
    return cm_parse_real(text, value, error) &&
           (*value > 0 || cm_error_set(error, "must be above 0, not %.60s", text));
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

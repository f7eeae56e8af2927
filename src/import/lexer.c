#include "config.h"

#include "src/import/lexer.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* What we read is ASCII, so any other character only has to stay one character. */
static size_t narrow(const unsigned char *bytes, size_t length, char *text)
{
    int low = bytes[0] == 0xff ? 0 : 1;
    size_t used = 0;
    for (size_t i = 2; i + 1 < length; i += 2) {
        int code = bytes[i + low] | bytes[i + 1 - low] << 8;
        text[used++] = (char)(code < 0x80 ? code : code == 0xa0 ? ' ' : '?');
    }
    return used;
}

/* The length of a terminal's code, such as one that sets a colour. */
static size_t code_length(const char *text)
{
    if (text[0] != '\033' || text[1] != '[')
        return 0;
    size_t length = 2 + strspn(text + 2, CM_DIGITS ";?");
    return isalpha((unsigned char)text[length]) ? length + 1 : 0;
}

char *cm_plain_text(const char *bytes, size_t length)
{
    char *text = cm_allocate(length + 1, 1), *to = text;
    if (length >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0))
        length = narrow((const unsigned char *)bytes, length, text);
    else if (length)
        memcpy(text, bytes, length);
    for (const char *from = text; from < text + length; from++) {
        if (code_length(from)) {
            from += code_length(from) - 1;
        } else if (from[0] == '\xef' && from[1] == '\xbb' && from[2] == '\xbf') {
            from += 2;
        } else if (from[0] == '\xc2' && from[1] == '\xa0') {
            from++;
            *to++ = ' ';
        } else if (*from == '\r') {
            from += strspn(from + 1, "\r");
            from += from[1] == '\n';
            *to++ = '\n';
        } else {
            *to++ = (char)(iscntrl((unsigned char)*from) && *from != '\n' ? ' ' : *from);
        }
    }
    *to = '\0';
    cm_repair_utf8(text);
    return text;
}

char *cm_squeeze(const char *text)
{
    char *squeezed = cm_allocate(strlen(text) + 1, 1), *to = squeezed;
    for (text += strspn(text, " "); *text; text++)
        if (*text != ' ' || (text[1] && text[1] != ' '))
            *to++ = *text;
    return squeezed;
}

void cm_split_words(const char *text, struct cm_line_words *words)
{
    char *rest = words->copy = cm_format("%s", text);
    for (words->count = 0; rest && *rest && words->count < CM_MOST_WORDS; words->count++)
        words->at[words->count] = words->count + 1 < CM_MOST_WORDS ? strsep(&rest, " ") : rest;
}

bool cm_read_count(const char *word, int64_t *count)
{
    size_t digits = strspn(word, CM_DIGITS);
    if (digits == 0 || digits > 18 || word[digits])
        return false;
    *count = strtoll(word, NULL, 10);
    return true;
}

bool cm_read_figure(const char *word, struct cm_figure *figure)
{
    char *end;
    double value = strtod(word, &end);
    if (!isdigit((unsigned char)*word) || *end || word[strspn(word, CM_DIGITS ".eE+-")] ||
        !(value < 1e30) || (value > 0 && value < 1e-30))
        return false;
    const char *point = strchr(word, '.'), *exponent = strpbrk(word, "eE");
    double place = (exponent ? strtod(exponent + 1, NULL) : 0) -
                   (point ? (double)strspn(point + 1, CM_DIGITS) : 0);
    *figure = (struct cm_figure){value, 0.5 * pow(10, fmin(place, 30))};
    return true;
}

bool cm_is_numeric(const char *word)
{
    word += *word == '-';
    if (strcasecmp(word, "nan") == 0 || strcasecmp(word, "inf") == 0 || strcmp(word, "N/A") == 0)
        return true;
    const char *rest = word + strspn(word, CM_DIGITS ".,");
    if (*rest == 'e' || *rest == 'E')
        rest += 1 + strspn(rest + 1, CM_DIGITS "+-");
    return isdigit((unsigned char)*word) && !*rest;
}

/* UTF-8, and what editors and web pages put in the place of plain characters. See text.h. */
#include "config.h"

#include "src/support/text.h"

#include <stdio.h>
#include <string.h>

/* Gives the length of the valid sequence that starts the text, or 0. */
static int decode(const char *text, uint32_t *code)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *code = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
        return 0;
    int length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    *code &= 0x7fu >> length;
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3fu);
    }
    bool surrogate = *code >= 0xd800 && *code < 0xe000;
    return *code >= least[length] && *code <= 0x10ffff && !surrogate ? length : 0;
}

enum kind { OTHER, PLAIN_BLANK, ODD_SPACE, INVISIBLE, CURLY_QUOTE };

/* Of the text's first character. A byte that is not UTF-8 counts as one. */
static enum kind kind_of(const char *text, int *length)
{
    static const struct {
        uint32_t first, last;
        enum kind kind;
    } ranges[] = {
        {'\t', '\n', PLAIN_BLANK},   {'\r', '\r', PLAIN_BLANK},     {' ', ' ', PLAIN_BLANK},
        {0xa0, 0xa0, ODD_SPACE},     {0x2000, 0x200a, ODD_SPACE},   {0x200b, 0x200b, INVISIBLE},
        {0x200e, 0x200f, INVISIBLE}, {0x2018, 0x201f, CURLY_QUOTE}, {0x202a, 0x202e, INVISIBLE},
        {0x202f, 0x202f, ODD_SPACE}, {0x2060, 0x2060, INVISIBLE},   {0x3000, 0x3000, ODD_SPACE},
        {0xfeff, 0xfeff, INVISIBLE},
    };
    uint32_t code;
    int valid = decode(text, &code);
    *length = valid ? valid : 1;
    for (int i = 0; valid && i < CM_LENGTH(ranges) && ranges[i].first <= code; i++)
        if (code <= ranges[i].last)
            return ranges[i].kind;
    return OTHER;
}

void cm_repair_utf8(char *text)
{
    for (uint32_t code; *text;) {
        int length = decode(text, &code);
        if (!length)
            *text = '?';
        text += length ? length : 1;
    }
}

struct cm_word cm_odd_character(const char *text)
{
    struct cm_word word = {""};
    uint32_t code;
    while (*text && (unsigned char)*text < 0x80)
        text++;
    if (*text && decode(text, &code))
        snprintf(word.text, sizeof word.text, " (it has the character U+%04X)", (unsigned)code);
    return word;
}

const char *cm_past_blanks(const char *text)
{
    for (int length;; text += length) {
        enum kind kind = kind_of(text, &length);
        if (kind == OTHER || kind == CURLY_QUOTE)
            return text;
    }
}

char *cm_trim(char *text)
{
    text += cm_past_blanks(text) - text;
    char *end = text;
    for (const char *next = text; *next; next = cm_past_blanks(end)) {
        int length;
        kind_of(next, &length);
        end += next + length - end;
    }
    *end = '\0';
    return text;
}

int cm_curly_quote(const char *text)
{
    int length;
    return kind_of(text, &length) == CURLY_QUOTE ? length : 0;
}

char *cm_unquote(char *text)
{
    char *inside = text + cm_curly_quote(text), *end = inside;
    while (*end && !cm_curly_quote(end))
        end++;
    if (inside == text || !*end || end[cm_curly_quote(end)])
        return text;
    *end = '\0';
    return inside;
}

/* Of a part in straight quotes that starts here and ends on this line; or 0. */
static size_t quoted_length(const char *text, char before)
{
    if ((*text != '"' && *text != '\'') || !strchr(" \t\n[{,:", before))
        return 0;
    size_t inside = strcspn(text + 1, (char[]){*text, '\r', '\n', '\0'});
    return text[1 + inside] == *text ? inside + 2 : 0;
}

void cm_tidy_text(char *text)
{
    char *to = text;
    for (const char *from = text; *from;) {
        int length;
        enum kind kind = kind_of(from, &length);
        size_t quoted = quoted_length(from, *(to > text ? to - 1 : "\n"));
        size_t taken = quoted ? quoted : (size_t)length;
        if (kind == ODD_SPACE)
            *to++ = ' ';
        else if (*from == '\r' && from[1] != '\n')
            *to++ = '\n';
        else if (*from != '\r' && kind != INVISIBLE)
            to = (char *)memmove(to, from, taken) + taken;
        from += taken;
    }
    *to = '\0';
}

#include "config.h"

#include "src/support/lines.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { LEAST_ROOM = 20 };

char *cm_printable(char *text)
{
    for (unsigned char *byte = (unsigned char *)text; *byte; byte++) {
        if (*byte == 0xc2 && byte[1] >= 0x80 && byte[1] < 0xa0)
            byte[0] = byte[1] = '?';
        else if (*byte < ' ' || *byte == 0x7f)
            *byte = '?';
    }
    return text;
}

static char *formatted(const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        cm_abort("out of host memory");
    return text;
}

static int line_length(const char *text, int room)
{
    int length = (int)strnlen(text, room + 1);
    if (length <= room)
        return length;
    const char *blank = memrchr(text, ' ', length), *comma = memrchr(text, ',', room);
    if (blank || comma)
        return (int)((blank ? blank : comma + 1) - text);
    while (room > 1 && (text[room] & 0xc0) == 0x80) /* inside a character */
        room--;
    return room;
}

void cm_wrap_on(FILE *out, int column, const char *later, const char *text)
{
    do {
        int room = CM_LINE_WIDTH - column;
        int length = line_length(text, room > LEAST_ROOM ? room : LEAST_ROOM), shown = length;
        while (shown > 0 && text[shown - 1] == ' ')
            shown--;
        fprintf(out, "%.*s\n", shown, text);
        text += length + strspn(text + length, " ");
        column = *text ? fprintf(out, "%s", later) : 0;
    } while (*text);
}

void cm_wrap(FILE *out, const char *first, const char *later, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = cm_printable(formatted(format, arguments));
    va_end(arguments);
    if (*text)
        cm_wrap_on(out, fprintf(out, "%s", first), later, text);
    free(text);
}

void cm_append(char **list, const char *between, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *item = formatted(format, arguments), *before = *list;
    va_end(arguments);
    *list = cm_format("%s%s%s", cm_or_empty(before), before && *before ? between : "", item);
    free(before);
    free(item);
}

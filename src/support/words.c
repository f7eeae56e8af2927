#include "config.h"

#include "src/support/words.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void cm_words_add(struct cm_words *words, const char *format, ...)
{
    /* The room doubles at each power of two, since a host list may have a million names. */
    if ((words->count & (words->count - 1)) == 0)
        words->items =
            cm_reallocate(words->items, 2 * (size_t)words->count + 2, sizeof *words->items);
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&words->items[words->count++], format, arguments) < 0)
        cm_abort("out of host memory");
    va_end(arguments);
    words->items[words->count] = NULL;
}

void cm_words_split(struct cm_words *words, const char *text, const char *separators)
{
    while (*(text += strspn(text, separators))) {
        int length = (int)strcspn(text, separators);
        cm_words_add(words, "%.*s", length, text);
        text += length;
    }
}

char *cm_words_join(const struct cm_words *words, const char *between)
{
    size_t size = 1;
    for (int i = 0; i < words->count; i++)
        size += strlen(words->items[i]) + strlen(between);
    char *text = cm_allocate(size, 1), *end = text;
    for (int i = 0; i < words->count; i++)
        end += sprintf(end, "%s%s", i ? between : "", words->items[i]);
    return text;
}

void cm_words_free(struct cm_words *words)
{
    for (int i = 0; i < words->count; i++)
        free(words->items[i]);
    free(words->items);
    *words = (struct cm_words){0};
}

bool cm_has_control_character(const char *text)
{
    for (; *text; text++)
        if ((unsigned char)*text < ' ' || *text == 0x7f)
            return true;
    return false;
}

#include "config.h"

#include "src/support/hostlist.h"

#include "src/support/text.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_NAME = 255, MOST_DIGITS = 18 };
#define DIGITS "0123456789"
#define SEPARATORS ", \t\n"

/* Gives its number of digits, or 0. */
static int read_number(const char **text, long long *number)
{
    size_t digits = strspn(*text, DIGITS);
    if (digits == 0 || digits > MOST_DIGITS)
        return 0;
    *number = strtoll(*text, NULL, 10);
    *text += digits;
    return (int)digits;
}

/* Adds the names that start with `length` bytes of `name` and go on as `text` does, up to `end`. */
static bool expand(struct cm_words *hosts, char *name, size_t length, const char *text,
                   const char *end, struct cm_error *error)
{
    for (; text < end && *text != '[' && length <= LONGEST_NAME; text++) {
        if (*text == ']')
            return cm_error_set(error, "a ']' has no '['");
        name[length++] = *text;
    }
    if (length > LONGEST_NAME)
        return cm_error_set(error, "a name is longer than %d letters", LONGEST_NAME);
    if (text == end) {
        name[length] = '\0';
        if (hosts->count == CM_MOST_HOSTS)
            return cm_error_set(error, "there are more than %d names", CM_MOST_HOSTS);
        cm_words_add(hosts, "%s", name);
        return true;
    }
    const char *close = memchr(text, ']', end - text);
    if (!close)
        return cm_error_set(error, "a '[' has no ']'");
    while (text++ < close) {
        long long first = 0;
        int width = read_number(&text, &first), last_width = width;
        long long last = first;
        if (*text == '-') {
            text++;
            last_width = read_number(&text, &last);
        }
        if (!width || !last_width || (*text != ',' && text != close))
            return cm_error_set(error, "brackets hold numbers and ranges, such as [1-4,07]");
        if (last < first)
            return cm_error_set(error, "the range %lld-%lld goes down", first, last);
        for (long long number = first; number <= last; number++)
            if (!expand(hosts, name, length + sprintf(name + length, "%0*lld", width, number),
                        close + 1, end, error))
                return false;
    }
    return true;
}

bool cm_hosts_parse(struct cm_words *hosts, const char *list, struct cm_error *error)
{
    char name[LONGEST_NAME + MOST_DIGITS + 2], *tidy = cm_format("%s", list);
    cm_tidy_text(tidy);
    bool ok = true;
    for (const char *text = cm_unquote(cm_trim(tidy)); ok && *(text += strspn(text, SEPARATORS));) {
        const char *end = text;
        for (bool inside = false; *end && (inside || !strchr(SEPARATORS, *end)); end++)
            inside = *end == '[' || (inside && *end != ']');
        ok = expand(hosts, name, 0, text, end, error) ||
             cm_error_prefix(error, "in the host list '%.60s'", text);
        text = end;
    }
    free(tidy);
    return ok;
}

/* A name cut before the number that it ends with. `digits` is 0 if there is none. */
struct numbered {
    const char *name;
    int stem, digits;
    long long number;
};

static struct numbered cut(const char *name)
{
    struct numbered parts = {name, (int)strlen(name)};
    while (parts.stem > 0 && parts.digits < MOST_DIGITS &&
           isdigit((unsigned char)name[parts.stem - 1])) {
        parts.stem--;
        parts.digits++;
    }
    parts.number = strtoll(name + parts.stem, NULL, 10);
    return parts;
}

static int compare_stems(struct numbered a, struct numbered b)
{
    int order = memcmp(a.name, b.name, a.stem < b.stem ? a.stem : b.stem);
    return order ? order : a.stem != b.stem ? a.stem - b.stem : !b.digits - !a.digits;
}

static int compare_names(const void *left, const void *right)
{
    struct numbered a = cut(*(char *const *)left), b = cut(*(char *const *)right);
    int order = compare_stems(a, b);
    if (order || a.digits != b.digits)
        return order ? order : a.digits - b.digits;
    return (a.number > b.number) - (a.number < b.number);
}

/* Whether a range that began with `width` digits goes on from `last` to `next`. */
static bool continues(struct numbered last, struct numbered next, int width)
{
    return next.number == last.number + 1 &&
           next.digits == snprintf(NULL, 0, "%0*lld", width, next.number);
}

static void print_stem(FILE *out, char *const *names, int count)
{
    if (compare_names(&names[0], &names[count - 1]) == 0) {
        fputs(names[0], out);
        return;
    }
    fprintf(out, "%.*s[", cut(names[0]).stem, names[0]);
    for (int i = 0; i < count;) {
        struct numbered first = cut(names[i]), last = first;
        while (++i < count &&
               (strcmp(names[i], last.name) == 0 || continues(last, cut(names[i]), first.digits)))
            last = cut(names[i]);
        fputs(first.name + first.stem, out);
        if (last.number != first.number)
            fprintf(out, "-%s", last.name + last.stem);
        fputc(i < count ? ',' : ']', out);
    }
}

char *cm_hosts_format(struct cm_words *hosts)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        cm_abort("out of host memory");
    if (hosts->count)
        qsort(hosts->items, hosts->count, sizeof(char *), compare_names);
    for (int first = 0, end; first < hosts->count; first = end) {
        for (end = first + 1; end < hosts->count &&
                              compare_stems(cut(hosts->items[first]), cut(hosts->items[end])) == 0;)
            end++;
        fputs(first ? "," : "", out);
        print_stem(out, hosts->items + first, end - first);
    }
    fclose(out);
    return text;
}

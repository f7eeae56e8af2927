#include "config.h"

#include "src/support/text.h"

#include <clustermark/pattern.h>

#include <ctype.h>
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

int cm_find_truth(const char *word)
{
    static const char *const pairs[] = {"false", "true", "off", "on", "no", "yes", "0", "1", NULL};
    int index = cm_find_name(word, pairs);
    return index < 0 ? -1 : index % 2;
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

bool cm_list_names(struct cm_error *error, const char *const *names)
{
    enum { LONGEST = 320 };
    size_t start = strlen(error->text);
    for (int i = 0; names[i]; i++) {
        size_t used = strlen(error->text);
        char *end = error->text + used;
        if (used - start + strlen(names[i]) > LONGEST) {
            int more = 1;
            while (names[i + more])
                more++;
            snprintf(end, sizeof error->text - used, " and %d more", more);
            break;
        }
        snprintf(end, sizeof error->text - used, "%s %s", i ? "," : "", names[i]);
    }
    return false;
}

bool cm_unknown_name(struct cm_error *error, const char *what, const char *name,
                     const char *const *names)
{
    if (cm_error_is_set(error))
        return false;
    enum { HOLDS = 3 }; /* between one slip and two */
    const char *nearest = NULL;
    int least = 0;
    for (int i = 0; names[i]; i++) {
        /* One name holding the other, as seq_len holds seq, counts as a small slip. */
        bool holds = strlen(name) > 2 && strlen(names[i]) > 2 &&
                     (strcasestr(name, names[i]) || strcasestr(names[i], name));
        int distance = 2 * edit_distance(name, names[i]);
        distance = holds && distance > HOLDS ? HOLDS : distance;
        if (!nearest || distance < least) {
            nearest = names[i];
            least = distance;
        }
    }
    /* An option's dashes say nothing of which one it is. */
    int allowed = (int)strlen(name) + 1 - 2 * (int)strspn(name, "-");
    bool near = nearest && (least <= allowed || least == HOLDS);
    cm_error_set(error, "unknown %s '%.60s'%s; %s%s%s", what, name, cm_odd_character(name).text,
                 near ? "did you mean '" : "choose from", near ? nearest : "", near ? "'?" : "");
    return !near && cm_list_names(error, names);
}

uint64_t cm_hash_text(uint64_t digest, const char *text)
{
    for (; *text; text++)
        digest = cm_hash(digest, (unsigned char)*text);
    return digest;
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

/* Whatever parses as a host list is formatted to a list of the same names. */
#include "config.h"

#include "src/support/hostlist.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int by_name(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void check_round_trip(struct cm_words *hosts)
{
    struct cm_words again = {0};
    char *list = cm_hosts_format(hosts);
    if (!cm_hosts_parse(&again, list, &(struct cm_error){0}) || again.count == 0)
        abort();
    qsort(hosts->items, hosts->count, sizeof(char *), by_name);
    qsort(again.items, again.count, sizeof(char *), by_name);
    int found = 0;
    for (int i = 0; i < hosts->count; i++) {
        if (i && strcmp(hosts->items[i], hosts->items[i - 1]) == 0)
            continue;
        if (found == again.count || strcmp(hosts->items[i], again.items[found++]) != 0)
            abort();
    }
    if (found != again.count)
        abort();
    cm_words_free(&again);
    free(list);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = memcpy(cm_allocate(size + 1, 1), data, size);
    struct cm_words hosts = {0};
    struct cm_error error = {0};
    bool ok = cm_hosts_parse(&hosts, text, &error);
    if (ok == cm_error_is_set(&error))
        abort();
    if (ok && hosts.count > 0)
        check_round_trip(&hosts);
    cm_words_free(&hosts);
    free(text);
    return 0;
}

#include "tests/emulator/ptx/symbols.h"

#include "tests/emulator/node/node.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

static int compare_names(const void *left, const void *right)
{
    struct token a = ((const struct symbol *)left)->name, b = ((const struct symbol *)right)->name;
    return a.length != b.length ? a.length - b.length : memcmp(a.text, b.text, a.length);
}

struct scope *scope_open(struct scope *outer)
{
    struct scope *scope = node_allocate(1, sizeof *scope);
    scope->outer = outer;
    if (outer) {
        scope->next = outer->next;
        outer->next = scope;
    }
    return scope;
}

void scope_free(struct scope *outermost)
{
    for (struct scope *scope = outermost, *next; scope; scope = next) {
        next = scope->next;
        tdestroy(scope->tree, free);
        free(scope);
    }
}

struct symbol *scope_define(struct scope *scope, struct token name, uint32_t value)
{
    struct symbol *symbol = node_allocate(1, sizeof *symbol + name.length);
    *symbol = (struct symbol){{memcpy(symbol + 1, name.text, name.length), name.length}, value};
    struct symbol **entry = tsearch(symbol, &scope->tree, compare_names);
    if (!entry || *entry != symbol)
        node_fatal("cannot read PTX: cannot define '%.*s'", name.length, name.text);
    return symbol;
}

struct symbol *scope_find(const struct scope *scope, struct token name)
{
    for (struct symbol key = {name}; scope; scope = scope->outer) {
        struct symbol **entry = tfind(&key, &scope->tree, compare_names);
        if (entry)
            return *entry;
    }
    return NULL;
}

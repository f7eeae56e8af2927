/* The names in a kernel. Braces nest scopes, and inline assembly reuses names in them. */
#ifndef EMULATOR_PTX_SYMBOLS_H
#define EMULATOR_PTX_SYMBOLS_H

#include "tests/emulator/ptx/lexer.h"

struct scope {
    struct scope *outer;
    struct scope *next; /* every scope, so that the outermost can free them */
    void *tree;
};

struct symbol {
    struct token name;
    uint32_t value; /* a slot, or the position of a label; 0 for a register not yet mentioned */
    bool is_predicate;
};

/* `outer` is NULL for the outermost scope. */
struct scope *scope_open(struct scope *outer);

/* Frees the outermost scope and all that were opened within it. */
void scope_free(struct scope *outermost);

/* Copies the name. */
struct symbol *scope_define(struct scope *scope, struct token name, uint32_t value);

/* Searches outwards. NULL if the name is unknown. */
struct symbol *scope_find(const struct scope *scope, struct token name);

#endif

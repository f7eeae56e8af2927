/* Splits PTX into words (directives, opcodes, names, numbers), strings and single marks. */
#ifndef EMULATOR_PTX_LEXER_H
#define EMULATOR_PTX_LEXER_H

#include <stdbool.h>
#include <stdint.h>

/* A piece of the text, not terminated. */
struct token {
    const char *text;
    int length; /* 0 at the end of the text */
};

bool token_is(struct token token, const char *text);
bool token_is_number(struct token token);
bool token_equals(struct token a, struct token b);

/* The lexer's whole state is the token that comes next. */
struct lexer {
    struct token next;
};

struct lexer lexer_start(const char *text);

/* Aborts at the end of the text. */
struct token lexer_take(struct lexer *lexer);

/* Takes the next token if it is `text`. */
bool lexer_accept(struct lexer *lexer, const char *text);
void lexer_expect(struct lexer *lexer, const char *text);

/* A number with an optional minus sign. 0f and 0d numbers give their bits. */
uint64_t lexer_integer(struct lexer *lexer);

/* Drops the next token and the rest of its line. */
void lexer_skip_line(struct lexer *lexer);
void lexer_skip_past(struct lexer *lexer, const char *text);

/* Drops everything up to a semicolon, or to the end of a block in braces. */
void lexer_skip_definition(struct lexer *lexer);

_Noreturn void lexer_fail(const struct lexer *lexer, const char *problem);

#endif

#include "tests/emulator/ptx/lexer.h"

#include "tests/emulator/node/node.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

bool token_is(struct token token, const char *text)
{
    return *token.text == *text && !strncmp(token.text, text, token.length) && !text[token.length];
}

bool token_is_number(struct token token)
{
    return isdigit((unsigned char)*token.text);
}

bool token_equals(struct token a, struct token b)
{
    return a.length == b.length && !memcmp(a.text, b.text, a.length);
}

static const char *skip_blanks(const char *text)
{
    for (;;) {
        if (isspace((unsigned char)*text)) {
            text++;
        } else if (text[0] == '/' && text[1] == '/') {
            text = strchrnul(text, '\n');
        } else if (text[0] == '/' && text[1] == '*') {
            const char *end = strstr(text + 2, "*/");
            text = end ? end + 2 : strchr(text, '\0');
        } else {
            return text;
        }
    }
}

static const char *end_of_word(const char *text)
{
    for (const char *end = text;; end++) {
        /* A % can only start a word: inline assembly may say .reg .b32%name. */
        const char *marks = end == text ? "_$.%" : "_$.";
        if (end[0] == ':' && end[1] == ':')
            end++;
        else if (!isalnum((unsigned char)*end) && !(*end && strchr(marks, *end)))
            return end;
    }
}

struct lexer lexer_start(const char *text)
{
    text = skip_blanks(text);
    const char *end = *text == '"' ? strchrnul(text + 1, '"') : end_of_word(text);
    if (*end && (end == text || *text == '"'))
        end++;
    return (struct lexer){{text, (int)(end - text)}};
}

void lexer_fail(const struct lexer *lexer, const char *problem)
{
    const char *text = lexer->next.text;
    node_fatal("cannot read PTX: %s at '%.*s'", problem, (int)strcspn(text, "\n"), text);
}

struct token lexer_take(struct lexer *lexer)
{
    struct token token = lexer->next;
    if (!token.length)
        lexer_fail(lexer, "the text ends");
    *lexer = lexer_start(token.text + token.length);
    return token;
}

bool lexer_accept(struct lexer *lexer, const char *text)
{
    if (!token_is(lexer->next, text))
        return false;
    lexer_take(lexer);
    return true;
}

void lexer_expect(struct lexer *lexer, const char *text)
{
    if (!lexer_accept(lexer, text))
        lexer_fail(lexer, "unexpected text");
}

uint64_t lexer_integer(struct lexer *lexer)
{
    bool negative = lexer_accept(lexer, "-");
    if (!token_is_number(lexer->next))
        lexer_fail(lexer, "only a number is modelled");
    const char *text = lexer_take(lexer).text;
    int prefix = text[0] == '0' ? tolower((unsigned char)text[1]) : 0;
    uint64_t value = prefix == 'f' || prefix == 'd' ? strtoull(text + 2, NULL, 16)
                     : prefix == 'b'                ? strtoull(text + 2, NULL, 2)
                                                    : strtoull(text, NULL, 0);
    return negative ? -value : value;
}

void lexer_skip_line(struct lexer *lexer)
{
    *lexer = lexer_start(strchrnul(lexer->next.text, '\n'));
}

void lexer_skip_past(struct lexer *lexer, const char *text)
{
    while (!token_is(lexer_take(lexer), text))
        continue;
}

void lexer_skip_definition(struct lexer *lexer)
{
    for (int depth = 0;;) {
        char mark = *lexer_take(lexer).text;
        depth += (mark == '{') - (mark == '}');
        if (!depth && (mark == '}' || mark == ';'))
            return;
    }
}

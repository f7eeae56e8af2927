#include "config.h"

#include "src/support/help.h"

#include <stdio.h>
#include <string.h>

enum { LINE_WIDTH = 100, HELP_COLUMN = 29, LEAST_GAP = 2 };

void cm_print_wrapped(const char *text, int column, int indent)
{
    for (const char *word = text; *word;) {
        int length = (int)strcspn(word + 1, " ") + 1;
        if (column + length > LINE_WIDTH && *word == ' ') {
            column = printf("\n%*s", indent, "") - 1;
            word++;
        } else {
            column += printf("%.*s", length, word);
            word += length;
        }
    }
    putchar('\n');
}

void cm_print_option(int letter, const char *name, const char *value, const char *help)
{
    int column = letter ? printf("  -%c, --%s", letter, name) : printf("  --%s", name);
    if (value)
        column += printf(" %s", value);
    if (column + LEAST_GAP > HELP_COLUMN) {
        putchar('\n');
        column = 0;
    }
    printf("%*s", HELP_COLUMN - column, "");
    cm_print_wrapped(help, HELP_COLUMN, HELP_COLUMN);
}

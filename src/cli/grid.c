#include "config.h"

#include "src/cli/print.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LINE_WIDTH = 100, INDENT = 2, GAP = 2 };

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

void cm_grid_add(struct cm_grid *grid, char *text)
{
    if (!text) {
        grid->columns = grid->count;
        return;
    }
    /* The room doubles at each power of two. */
    if ((grid->count & (grid->count - 1)) == 0)
        grid->cells = cm_reallocate(grid->cells, 2 * (size_t)grid->count + 1, sizeof text);
    grid->cells[grid->count++] = cm_printable(text);
}

/* 0 for a column that says nothing. */
static int column_width(const struct cm_grid *grid, int column)
{
    size_t width = 0;
    bool used = false;
    for (int i = column; i < grid->count; i += grid->columns) {
        const char *cell = grid->cells[i];
        width = strlen(cell) > width ? strlen(cell) : width;
        used |= i >= grid->columns && *cell && strcmp(cell, "-") != 0;
    }
    return used ? (int)width : 0;
}

void cm_grid_make_room(struct cm_grid *grid, const char *heading)
{
    int width = INDENT - GAP;
    for (int column = 0; column < grid->columns - 1; column++)
        width += column_width(grid, column) ? GAP + column_width(grid, column) : 0;
    for (int i = grid->columns; width > LINE_WIDTH && i < grid->count; i++)
        if (strcmp(grid->cells[i % grid->columns], heading) == 0)
            grid->cells[i][0] = '\0';
}

static void print_line(char *const *cells, const int *widths, int columns, int left)
{
    int printed = 0, pending = INDENT; /* Blanks are held back, so that no line ends in them. */
    for (int column = 0; column < columns; column++) {
        int length = (int)strlen(cells[column]), padding = widths[column] - length;
        bool last = column == columns - 1, right = column >= left && !last;
        if (widths[column] == 0)
            continue;
        pending += right ? padding : 0;
        if (last && length && printed && printed + pending + length > LINE_WIDTH) {
            putchar('\n');
            pending = 3 * INDENT;
        }
        if (length) {
            printed += printf("%*s%s", pending, "", cells[column]);
            pending = 0;
        }
        pending += GAP + (right ? 0 : padding);
    }
    putchar('\n');
}

void cm_grid_print(struct cm_grid *grid, int left)
{
    int *widths = cm_allocate(grid->columns, sizeof *widths);
    for (int column = 0; column < grid->columns; column++)
        widths[column] = column_width(grid, column);
    for (int first = 0; first < grid->count; first += grid->columns)
        print_line(grid->cells + first, widths, grid->columns, left);
    for (int i = 0; i < grid->count; i++)
        free(grid->cells[i]);
    free(grid->cells);
    free(widths);
}

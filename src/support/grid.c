#include "config.h"

#include "src/support/grid.h"

#include "src/support/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { GAP = 2 }; /* before each column, the first too */
enum { LEAST_ROOM = 40 };
#define BELOW "      "
#define ROW_HEADING "row"

void cm_grid_add(struct cm_grid *grid, char *text)
{
    /* The room doubles at each power of two. */
    if ((grid->count & (grid->count - 1)) == 0)
        grid->cells = cm_reallocate(grid->cells, 2 * (size_t)grid->count + 1, sizeof text);
    grid->cells[grid->count++] = cm_printable(text);
}

void cm_grid_text(struct cm_grid *grid, const char *text)
{
    cm_grid_add(grid, cm_format("%s", cm_or_empty(text)));
}

void cm_grid_number(struct cm_grid *grid, double value, int decimals, const char *unit)
{
    cm_grid_add(grid,
                isfinite(value) ? cm_format("%.*f%s", decimals, value, unit) : cm_format("-"));
}

void cm_grid_si(struct cm_grid *grid, double value, const char *unit)
{
    cm_grid_text(grid, cm_si_word(value, unit).text);
}

void cm_grid_headings(struct cm_grid *grid, const char *const *headings)
{
    for (; *headings; headings++)
        cm_grid_text(grid, *headings);
    grid->columns = grid->count;
}

/* In characters of UTF-8. */
static int width_of(const char *text)
{
    int width = 0;
    for (; *text; text++)
        width += (*text & 0xc0) != 0x80;
    return width;
}

/* 0 for a column that says nothing. */
static int column_width(const struct cm_grid *grid, int column)
{
    int width = 0;
    bool used = false;
    for (int i = column; i < grid->count; i += grid->columns) {
        const char *cell = grid->cells[i];
        width = width_of(cell) > width ? width_of(cell) : width;
        used |= i >= grid->columns && *cell && strcmp(cell, "-") != 0;
    }
    return used ? width : 0;
}

/* The columns from `first` to before `end`, which are printed together. */
struct pane {
    const struct cm_grid *grid;
    int *widths;
    int number_width; /* 0 where the rows are not numbered */
    int first, end;
};

/* Takes as many columns as fit, and at least one. The last always does, since it can go below. */
static void fill(struct pane *pane)
{
    int start = pane->number_width ? GAP + pane->number_width : 0, used = start;
    for (pane->end = pane->first; pane->end < pane->grid->columns - 1; pane->end++) {
        int width = pane->widths[pane->end] ? GAP + pane->widths[pane->end] : 0;
        if (width && used > start && used + width > CM_LINE_WIDTH)
            return;
        used += width;
    }
    pane->end = pane->grid->columns;
}

/* Free its `widths`. */
static struct pane first_pane(const struct cm_grid *grid)
{
    struct pane pane = {grid, cm_allocate(grid->columns, sizeof *pane.widths)};
    for (int column = 0; column < grid->columns; column++)
        pane.widths[column] = column_width(grid, column);
    fill(&pane);
    return pane;
}

void cm_grid_make_room(struct cm_grid *grid, const char *heading)
{
    struct pane pane = first_pane(grid);
    for (int i = grid->columns; pane.end < grid->columns && i < grid->count; i++)
        if (strcmp(grid->cells[i % grid->columns], heading) == 0)
            grid->cells[i][0] = '\0';
    free(pane.widths);
}

/* Ends a line that has `printed` columns. The cell's own begins at `start`. */
static void print_long_cell(const struct cm_grid *grid, const char *cell, int printed, int start)
{
    if (grid->wraps && start + LEAST_ROOM <= CM_LINE_WIDTH) {
        char *indent = cm_format("%*s", start + GAP, "");
        printf("%*s", start - printed, "");
        cm_wrap_on(stdout, start, indent, cell);
        free(indent);
    } else {
        fputs(printed ? "\n" : "", stdout);
        cm_wrap(stdout, BELOW, BELOW, "%s", cell);
    }
}

static void print_row(const struct pane *pane, int row, int left)
{
    char *const *cells = pane->grid->cells + (size_t)row * pane->grid->columns;
    int printed = 0, pending = 0; /* Blanks are held back, so that no line ends in them. */
    if (pane->number_width)
        printed = row ? printf("%*d", GAP + pane->number_width, row)
                      : printf("%*s", GAP + pane->number_width, ROW_HEADING);
    for (int column = pane->first; column < pane->end; column++) {
        int width = width_of(cells[column]), padding = pane->widths[column] - width;
        bool last = column == pane->grid->columns - 1, right = column >= left && !last;
        if (pane->widths[column] == 0)
            continue;
        pending += GAP + (right ? padding : 0);
        if (last && width && printed + pending + width > CM_LINE_WIDTH) {
            print_long_cell(pane->grid, cells[column], printed, printed + pending);
            return;
        }
        if (width) {
            printf("%*s%s", pending, "", cells[column]);
            printed += pending + width;
            pending = 0;
        }
        pending += right ? 0 : padding;
    }
    putchar('\n');
}

void cm_grid_print(struct cm_grid *grid, int left)
{
    struct pane pane = first_pane(grid);
    int rows = grid->columns ? grid->count / grid->columns : 0;
    if (pane.end < grid->columns)
        pane.number_width = (int)fmax(log10(rows - 1) + 1, strlen(ROW_HEADING));
    for (; rows > 1 && pane.first < grid->columns; pane.first = pane.end) {
        fill(&pane);
        fputs(pane.first ? "\n" : "", stdout);
        for (int row = 0; row < rows; row++)
            print_row(&pane, row, left);
    }
    for (int i = 0; i < grid->count; i++)
        free(grid->cells[i]);
    free(grid->cells);
    free(pane.widths);
}

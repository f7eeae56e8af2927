#include "config.h"

#include "src/cli/progress.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"
enum { BAR_WIDTH = 20 };

static bool on_terminal(void)
{
    const char *terminal = getenv("TERM");
    return isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
}

void cm_progress_begin(const struct cm_plan *plan, int index)
{
    if (!on_terminal())
        return;
    char bar[BAR_WIDTH + 1] = "", *name = cm_spec_text(&plan->specs[index], false);
    for (int i = 0; i < BAR_WIDTH; i++)
        bar[i] = i < index * BAR_WIDTH / plan->count ? '#' : '.';
    fprintf(stderr, ERASE_LINE "[%s] %d/%d %.42s", bar, index + 1, plan->count, name);
    free(name);
}

void cm_progress_clear(void)
{
    if (on_terminal())
        fputs(ERASE_LINE, stderr);
}

void cm_progress_end(const struct cm_plan *plan, const struct cm_summary_row *row)
{
    bool ok = strcmp(row->status, "ok") == 0;
    cm_progress_clear();
    if (on_terminal() && (ok || strcmp(row->status, "skipped") == 0))
        return;
    char *name = cm_spec_text(&plan->specs[row->index], false);
    if (ok)
        fprintf(stderr, "[%d/%d] %s: %s\n", (int)row->index + 1, plan->count, name,
                cm_si_word(row->time_s, "s").text);
    else
        fprintf(stderr, "[%d/%d] %s: %s: %s\n", (int)row->index + 1, plan->count, name, row->status,
                row->reason);
    free(name);
}

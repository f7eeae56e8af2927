#include "config.h"

#include "src/cli/progress.h"

#include "src/case/instance.h"
#include "src/cli/print.h"
#include "src/cli/ranking.h"
#include "src/judge/outcome.h"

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

static void draw_bar(int done, int number, int count, const char *name)
{
    char bar[BAR_WIDTH + 1] = "";
    for (int i = 0; i < BAR_WIDTH; i++)
        bar[i] = i < done * BAR_WIDTH / count ? '#' : '.';
    fprintf(stderr, ERASE_LINE "[%s] %d/%d %.42s", bar, number, count, name);
}

void cm_progress_begin(const struct cm_plan *plan, int index)
{
    if (!on_terminal())
        return;
    char *name = cm_spec_text(&plan->specs[index], false);
    draw_bar(index, index + 1, plan->count, name);
    free(name);
}

void cm_progress_judged(int done, int count, const char *name, const json_t *trial)
{
    char *why = cm_why_rejected(trial);
    char *line =
        cm_has_status(trial, "ok")
            ? cm_format("%s: ok: %s", name, cm_speedup_word(cm_json_number(trial, "speedup")).text)
            : cm_format("%s: %s: %s", name, cm_text_of(trial, "status"), why);
    if (on_terminal())
        draw_bar(done, done, count, cm_printable(line));
    else
        fprintf(stderr, "[%d/%d] %s\n", done, count, cm_printable(line));
    free(line);
    free(why);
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

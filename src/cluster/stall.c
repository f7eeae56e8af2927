#include "config.h"

#include "src/cluster/stall.h"

#include "src/support/hostlist.h"
#include "src/support/text.h"

#include <stdlib.h>
#include <string.h>

/* What a rank is up to: a cm_watch_state in which it is stuck, or one of these. */
enum { SILENT = CM_AGREEING + 1, MOVING, CUT_OFF, KINDS };

/* Half the limit, since those who wait for a rank may have begun to before its own last step. */
static int kind_of(const struct cm_answer *answer)
{
    if (!answer->given)
        return SILENT;
    return answer->idle_s >= answer->limit_s / 2 ? (int)answer->activity.state : MOVING;
}

static bool is_of(const struct cm_answer *answer, int kind)
{
    return kind == CUT_OFF ? answer->given : kind_of(answer) == kind;
}

/* Whether all who answer are on one host, and the silent are on several others. */
static bool is_cut_off(const struct cm_answer *answers, const char (*hosts)[CM_HOST_BYTES],
                       int ranks)
{
    const char *here = NULL, *there = NULL;
    bool several = false;
    for (int rank = 0; rank < ranks && !here; rank++)
        here = answers[rank].given ? hosts[rank] : NULL;
    for (int rank = 0; here && rank < ranks; rank++) {
        if (answers[rank].given != (strcmp(hosts[rank], here) == 0))
            return false;
        if (!answers[rank].given) {
            several |= there && strcmp(there, hosts[rank]) != 0;
            there = hosts[rank];
        }
    }
    return several;
}

/* Lists the ranks of a kind and their hosts, and gives their count. */
static int list(const struct cm_answer *answers, const char (*hosts)[CM_HOST_BYTES], int ranks,
                int kind, struct cm_stall *stall)
{
    int *numbers = cm_allocate(ranks, sizeof *numbers), count = 0;
    struct cm_words names = {0};
    for (int rank = 0; rank < ranks; rank++) {
        if (is_of(&answers[rank], kind)) {
            numbers[count++] = rank;
            cm_words_add(&names, "%s", hosts[rank]);
        }
    }
    stall->ranks = cm_format_ranges(numbers, count);
    stall->hosts = cm_hosts_format(&names);
    cm_words_free(&names);
    free(numbers);
    return count;
}

static void explain(int kind, int count, double idle_s, struct cm_stall *stall)
{
    /* Of one rank, and of several. */
    static const char *const phrases[KINDS][2] = {
        [CM_WORKING] = {"is stuck in work of its own", "are stuck in work of their own"},
        [CM_COMMUNICATING] = {"has not finished a communication that the others have",
                              "all wait in the same communication, so the culprit cannot be told; "
                              "suspect their GPUs and the links between them"},
        [CM_AGREEING] = {"is stuck in MPI",
                         "all wait in the same call to MPI, so the culprit cannot "
                         "be told; suspect the links between them"},
        [SILENT] = {"does not answer: it is stopped, dead or cut off",
                    "do not answer: they are stopped, dead or cut off"},
        [CUT_OFF] = {"can reach no other node: it is cut off, or all the others have stopped",
                     "can reach no other node: they are cut off, or all the others have stopped"},
    };
    bool one = count == 1, known = one || (kind != CM_COMMUNICATING && kind != CM_AGREEING);
    stall->text = cm_format("the job hangs, with no progress for %.0f s in %s: rank%s %.600s on "
                            "%.600s %s",
                            idle_s, cm_whereabouts(&stall->where).text, one ? "" : "s",
                            stall->ranks, stall->hosts, phrases[kind][!one]);
    if (!known) {
        free(stall->ranks);
        free(stall->hosts);
        stall->ranks = stall->hosts = NULL;
    }
}

bool cm_find_stall(const struct cm_answer *answers, const char (*hosts)[CM_HOST_BYTES], int ranks,
                   struct cm_stall *stall)
{
    int counts[KINDS] = {0};
    const struct cm_answer *longest[KINDS] = {NULL}, *idlest = NULL;
    bool overdue[KINDS] = {false};
    for (const struct cm_answer *answer = answers; answer < answers + ranks; answer++) {
        int kind = kind_of(answer);
        counts[kind]++;
        overdue[kind] |= answer->given && answer->idle_s >= answer->limit_s;
        if (!longest[kind] || answer->idle_s > longest[kind]->idle_s)
            longest[kind] = answer;
        if (answer->given && (!idlest || answer->idle_s > idlest->idle_s))
            idlest = answer;
    }
    /* Waiting for the team is no fault of its own: another group may have far more to do. */
    bool hung = counts[SILENT] || overdue[CM_WORKING] || overdue[CM_COMMUNICATING] ||
                (overdue[CM_AGREEING] && counts[CM_AGREEING] == ranks);
    if (!hung || !idlest)
        return false;

    int kind = counts[SILENT]             ? SILENT
               : counts[CM_WORKING]       ? CM_WORKING
               : counts[CM_COMMUNICATING] ? CM_COMMUNICATING
                                          : CM_AGREEING;
    /* For a silent rank, one that communicates is the likeliest to be in the same phase. */
    const struct cm_answer *witness = longest[kind == SILENT ? CM_COMMUNICATING : kind];
    witness = witness ? witness : idlest;
    stall->where = witness->activity;
    if (kind == SILENT && is_cut_off(answers, hosts, ranks))
        kind = CUT_OFF;
    explain(kind, list(answers, hosts, ranks, kind, stall), witness->idle_s, stall);
    return true;
}

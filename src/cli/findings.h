/* A verdict, for people and for programs; and `check --from`. */
#ifndef CM_FINDINGS_H
#define CM_FINDINGS_H

#include "src/cli/print.h"
#include "src/verdict/verdict.h"

/* On standard output. */
void cm_print_judgement(const struct cm_judgement *, enum cm_output_format);
/* A stored verdict as a table; or its last line alone, on standard error. `path` may be NULL. */
void cm_print_findings(const struct cm_findings *);
void cm_say_verdict(const struct cm_findings *, const char *path);
/* That line, to free. */
char *cm_conclusion_of(const struct cm_findings *);
bool cm_is_gap(const struct cm_finding_row *);
bool cm_is_left_out(const struct cm_judged_row *);
/* Replaces the file, by a rename. */
bool cm_write_junit(const struct cm_judgement *, const char *path, struct cm_error *);

/* What `check --from` was asked for. What was not given is NULL. */
struct cm_check_from {
    char *const *files;
    int file_count;
    const char *criteria, *expect;
    const char *output, *junit, *label;
    bool force;
    enum cm_output_format format;
    int argc;
    char **argv;
};
/* Judges, prints and stores, or says what is wrong with the input. Gives the exit status. */
int cm_check_from(const struct cm_check_from *);

#endif

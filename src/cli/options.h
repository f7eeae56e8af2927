/* A verb's command line. One table of options drives the parsing and the help. */
#ifndef CM_OPTIONS_H
#define CM_OPTIONS_H

#include "src/support/text.h"

#include <clustermark/workload.h>

struct cm_option {
    const char *name;  /* without its dashes */
    const char *value; /* what the help calls it; NULL for a flag */
    const char *help;
    char letter;
};

struct cm_verb {
    const char *name, *arguments, *summary;
    const struct cm_option *options; /* ended by an empty one */
    /* `argv[0]` is the program and `argv[1]` the verb. Gives the exit status. */
    int (*main)(const struct cm_registry *, int argc, char **argv);
    bool own_help; /* `main` answers -h and --help itself */
};

extern const struct cm_verb cm_list_verb, cm_run_verb, cm_show_verb, cm_report_verb, cm_doctor_verb,
    cm_submit_verb, cm_import_verb, cm_perf_verb, cm_check_verb, cm_judge_verb;
/* The analysis package answers these, and `report`. */
extern const struct cm_verb cm_scaling_verb, cm_compare_verb, cm_trace_verb;

enum { CM_MOST_OPTIONS = 32 };

struct cm_arguments {
    const struct cm_verb *verb;
    const char *values[CM_MOST_OPTIONS];
    char **words; /* what is not an option; the caller frees the array */
    int word_count;
    int words_before_dashes; /* how many of them came before "--" */
};

/* Reads the whole line even after an error, so that options such as --dry-run still count. */
bool cm_parse_arguments(const struct cm_verb *, int argc, char **argv, struct cm_arguments *,
                        struct cm_error *);
/* NULL if the option was not given, and "" for a flag that was. */
const char *cm_option(const struct cm_arguments *, const char *name);
/* The index of its value in `names`; 0 if it was not given; -1 and an error if it is none of them.
 */
int cm_option_choice(const struct cm_arguments *, const char *name, const char *const *names,
                     struct cm_error *);

void cm_print_help(const struct cm_verb *);

/* Runs the verb that the command line names, on the registry's workloads. */
int cm_main(const struct cm_registry *, int argc, char **argv);

#endif

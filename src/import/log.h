/* What a log of nccl-tests or OSU says, in its own terms. A log may hold several tests. */
#ifndef CM_LOG_H
#define CM_LOG_H

#include "src/import/terms.h"
#include "src/results/format.h"

#include <jansson.h>

enum cm_log_source { CM_NCCL_TESTS, CM_OSU };
enum { CM_MOST_LOG_RANKS = 1 << 24, CM_BLANK_OP = -1, CM_NO_OP = -2 };

/* A number as it was printed: the true one is within `slack` of it. NaN if there was none. */
struct cm_figure {
    double value, slack;
};

/* One measurement: a line of OSU's, or half of one of nccl-tests'. What is not known is -1. */
struct cm_log_row {
    int64_t line, size, count, root;
    int type, op; /* in cm_nccl_types; and in cm_nccl_ops, CM_BLANK_OP or CM_NO_OP */
    bool in_place;
    bool rejoined;                          /* from pieces, between which there was other output */
    bool died;                              /* the run ended here, so it has no figures */
    struct cm_figure time_us, algbw, busbw; /* the rates are in GB/s */
    double wrong;                           /* the check's column; NaN if there was no check */
    json_t *metrics;                        /* the other columns */
};

struct cm_log_test {
    enum cm_log_source source;
    int64_t line;
    char name[96];           /* the program's, or OSU's title; empty if the log has none */
    const char *hint;        /* the program in a command that was echoed before it, or NULL */
    char *command, *failure; /* or NULL */
    char *last_words;        /* the launcher's, which count only if the test did not finish */
    char version[48], started[32];
    char library[16], buffers[32]; /* "nccl" or "mpi"; "cpu", "cuda" or what else it names */
    int64_t nccl_version;

    struct cm_rows ranks, environment;
    int64_t *groups;   /* for each of `ranks` */
    int64_t job_ranks; /* which may be more than are listed; or -1 */

    /* nccl-tests' settings, by the names that its JSON has for them. */
    json_t *settings;
    bool announced, finished; /* it has the line of settings; it has the footer */
    bool second_footer;       /* so another test wrote into its table */
    bool cpu_time;            /* the time column is of the enqueueing alone */
    bool repeats_columns;     /* see CM_REPEATED_COLUMNS */
    bool too_slow;            /* for NCCL_TESTS_MIN_BW */
    int64_t failed_checks;
    /* The layout from before 2022, in which the headings depend on the collective. */
    struct {
        bool is, has_op, narrow;
    } old;

    struct cm_log_row *rows;
    size_t row_count;
};

/* Start with the name, which is borrowed. */
struct cm_log {
    const char *name;
    struct cm_log_test **tests;
    size_t test_count;
    struct cm_rows problems; /* of cm_warning_table: what looks like data and was not read */
    double changed_s;        /* Unix time of the file's last change; 0 for a pipe */
};

/* Reads text or JSON, in which any bytes may occur. */
void cm_log_read(struct cm_log *, const char *bytes, size_t length);
void cm_log_free(struct cm_log *);

/* ---- For the readers ---- */

struct cm_log_test *cm_log_add_test(struct cm_log *, enum cm_log_source, int64_t line);
/* A row of which nothing is known. Takes over its metrics when added. */
struct cm_log_row cm_log_empty_row(int64_t line);
void cm_log_add_row(struct cm_log_test *, const struct cm_log_row *);
/* NULL for a number that no rank can have. */
struct cm_rank_row *cm_log_add_rank(struct cm_log_test *, int64_t rank, int64_t group);
/* For a log of our own `perf`. */
void cm_log_note_perf(struct cm_log_test *, bool on_cpus);
/* Notes what a command line of nccl-tests says and its table does not. */
void cm_log_read_command(struct cm_log_test *, int count, char *const *words);
void cm_log_set(struct cm_log_test *, const char *name, int64_t value);
int64_t cm_log_setting(const struct cm_log_test *, const char *name, int64_t otherwise);
/* `line` is 0 for the whole log, and `text` may be NULL. */
void cm_log_problem(struct cm_log *, int64_t line, const char *what, const char *text);

/* False if the text is not nccl-tests' JSON. */
bool cm_log_read_json(struct cm_log *, const char *text);
/* Changes the text. */
void cm_log_read_text(struct cm_log *, char *text);

#endif

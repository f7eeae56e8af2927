/* What the table for people adds for a case in groups or in pairs. */
#ifndef CM_TABLE_GROUPS_H
#define CM_TABLE_GROUPS_H

#include "src/cli/print.h"

/* A new reference, or NULL. A file may have anything here; Jansson's getters take that too. */
json_t *cm_row_metrics(const struct cm_summary_row *);

/* A case's rows, which are consecutive. */
struct cm_case_rows {
    const struct cm_summary_row *rows;
    size_t count;
    double usual_s; /* a healthy group's time */
    bool *shown;    /* of many groups, only the worst and a few to hold them against */
};

/* The case that starts at `first`, and ends by `end`. Free its `shown`. */
struct cm_case_rows cm_case_rows(const struct cm_summary_row *first,
                                 const struct cm_summary_row *end);

/* Columns before the measurements, and after them. Headings are ended by NULL. */
extern const char *const cm_part_headings[], *const cm_pair_headings[];
void cm_add_part_cells(struct cm_grid *, const struct cm_summary_row *, const json_t *metrics);
void cm_add_pair_cells(struct cm_grid *, const json_t *metrics);
/* For a row that is ok, to free. */
char *cm_group_note(const struct cm_case_rows *, const struct cm_summary_row *,
                    const json_t *metrics);

/*
 * Lines below the grid. The metrics are the first row's. `name` tells the case from the block's
 * others, and may be empty.
 */
void cm_print_case_notes(const struct cm_case_rows *, const json_t *metrics, const char *name);

/* The whole job's ranks or nodes, where a row has its group's. */
int64_t cm_job_size(const struct cm_summary_row *, const char *metric, int64_t own);

#endif

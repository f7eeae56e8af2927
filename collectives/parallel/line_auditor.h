/*
 * What the audits of the moves share. No transfer of theirs depends on what a rank has found, and
 * they allocate nothing after `plan`, so a rank that is wrong or has failed still makes them all.
 */
#ifndef CM_LINE_AUDITOR_H
#define CM_LINE_AUDITOR_H

#include "collectives/parallel/line_audit.h"
#include "kernels/step/view.h"

/* What a rank tells others of some of its memory. */
struct cm_seal {
    uint64_t checksum, rank; /* the rank is the case's, not the communicator's */
};

enum { CM_AUDITED_COMMS = 64 };

struct cm_line_audit {
    struct cm_case *c;
    const struct cm_audit *operations; /* whose place the reports give; may be NULL */
    int64_t moves;

    /* The device has three arrays of `most_seals`, as the host has. */
    int64_t most_seals;
    struct cm_buffer *seals, *aligned;
    struct cm_seal *host_seals;
    struct cm_transfer *transfers;
    struct cm_move sealed;

    /* The device has two arrays of `most_sums` numbers: this rank's terms, and the sums. */
    int64_t most_sums;
    struct cm_buffer *sums;
    double *host_sums, *samples;
    struct cm_view sampled;
    struct cm_audited_comm {
        const struct cm_comm *comm;
        int64_t reductions;
    } comms[CM_AUDITED_COMMS];
};

/* For reports, such as "layer 3, move 17 (all-gather among 4 ranks)". */
struct cm_move_name {
    char text[220];
};
struct cm_move_name cm_move_name(const struct cm_line_audit *, const struct cm_move *);

/* Exchanges and all-gathers. */
void cm_copies_plan(struct cm_line_audit *);
const struct cm_move *cm_copies_begin(struct cm_line_audit *, const struct cm_move *);
void cm_copies_conclude(struct cm_line_audit *, const struct cm_move *);
/* Collective. `where` and the view's one row say what is compared. */
void cm_copies_compare(struct cm_line_audit *, struct cm_comm *, const char *where,
                       const struct cm_view *);

/* All-reduces and reduce-scatters. */
void cm_sums_plan(struct cm_line_audit *);
void cm_sums_begin(struct cm_line_audit *, const struct cm_move *);
void cm_sums_conclude(struct cm_line_audit *, const struct cm_move *);

#endif

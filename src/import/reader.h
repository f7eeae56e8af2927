/* What the readers of text share. Each test is read by itself, since tests may be interleaved. */
#ifndef CM_READER_H
#define CM_READER_H

#include "src/import/lexer.h"

/* What a launcher puts before each line: so many words, and perhaps one more that is glued on. */
struct cm_prefix {
    int words;
    bool glued;
    char last; /* its last character, which tells a line that has it from one that has not */
};

/* A test's lines, in the order that they come. */
enum cm_stage {
    CM_UNSTARTED,
    CM_VERSION_LINE,
    CM_NAME_LINE,
    CM_SETTINGS_LINE,
    CM_DEVICE_LINES,
    CM_TABLE_LINES,
    CM_FOOTER_LINES,
};

enum { CM_MOST_COLUMNS = 16 };

struct cm_reading {
    struct cm_log_test *test;
    enum cm_stage stage;
    struct cm_prefix prefix;
    json_t *hosts;
    /* The headings after those that name the case; of nccl-tests' two halves, one's. */
    char columns[CM_MOST_COLUMNS][32];
    int column_count; /* 0: the table cannot be read */
    bool has_root, has_size;
    int halves, type;
    /* A row that other output has interrupted. */
    char *pending;
    int64_t pending_line;
};

struct cm_reader {
    struct cm_log *log;
    struct cm_reading **readings; /* for each of the log's tests */
    struct cm_reading *latest;    /* NULL before the first */
    json_t *by_label;
    char *echo; /* the last command since a test began, from the program's name on */

    /* The line in hand. */
    int64_t line;
    const char *raw, *text;     /* the second is squeezed */
    struct cm_reading *reading; /* whose it is, or NULL */
};

/*
 * For a line of the test's own that has `marker` in it: moves the test on to that stage, or starts
 * another if it is past it. A stage of several lines `repeats`.
 */
struct cm_reading *cm_reader_enter(struct cm_reader *, enum cm_log_source, enum cm_stage,
                                   const char *marker, bool repeats);
const char *cm_after_prefix(struct cm_prefix, const char *text);

/* These give false for a line that is not theirs. */
bool cm_read_nccl_comment(struct cm_reader *);
bool cm_read_osu_comment(struct cm_reader *);
/* `text` is the part of the line that is not debug output. */
bool cm_read_nccl_row(struct cm_reader *, const char *text);
bool cm_read_osu_row(struct cm_reader *, const char *text);
/* Where a row of nccl-tests starts in the text, or NULL. */
const char *cm_find_nccl_row(const char *text);
/* Deals with a row that was never completed: the run `died` in it, or went on. */
void cm_end_nccl_row(struct cm_reader *, struct cm_reading *, bool died);

#endif

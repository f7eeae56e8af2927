/* Lines of text on a pipe or a socket. */
#ifndef CM_JUDGE_LINES_H
#define CM_JUDGE_LINES_H

#include <jansson.h>
#include <stdbool.h>

/* Start with {descriptor}. */
struct cm_line_reader {
    int descriptor;
    bool ended; /* the other side has closed, or has sent a line of no possible length */
    char *text;
    size_t taken, searched, length, room;
};

/* Reads once, which blocks if the descriptor does. False if nothing came. */
bool cm_lines_fill(struct cm_line_reader *);
/* The next whole line, which lasts until the next fill; or NULL. */
const char *cm_lines_next(struct cm_line_reader *);
/* Closes the descriptor too. */
void cm_lines_close(struct cm_line_reader *);

/* To a socket. Blocks. False if the other side has gone. */
bool cm_send_line(int socket, const json_t *);

#endif

/* The layout of help, on standard output. analysis/clustermark/_help.py has the same. */
#ifndef CM_HELP_H
#define CM_HELP_H

/* Ends a line that has reached `column`, and goes on at `indent` where it would pass 100. */
void cm_print_wrapped(const char *text, int column, int indent);

/* `letter` may be 0, and `value` NULL. packaging/tables.py reads these lines. */
void cm_print_option(int letter, const char *name, const char *value, const char *help);

#endif

/* Members of JSON objects. */
#ifndef CM_JSON_H
#define CM_JSON_H

#include <jansson.h>

/* A new string, with '?' for the bytes that are not UTF-8, which Jansson would refuse. */
json_t *cm_json_text(const char *text);
/* Sets an integer where that is exact, and null for NaN. */
void cm_json_set_number(json_t *object, const char *name, double value);
/* The member's number, or NaN. */
double cm_json_number(const json_t *object, const char *name);
/* The member's text; empty if it is missing, or no text. */
const char *cm_text_of(const json_t *object, const char *name);
/* The member, which `make` supplies if it is missing. The object keeps the reference. */
json_t *cm_json_member(json_t *object, const char *key, json_t *(*make)(void));
/* A new object of what turns `theirs` into `ours`; null removes a name. */
json_t *cm_json_changes(json_t *theirs, json_t *ours);

#endif

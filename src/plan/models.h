/* The models that `model=` names: presets, and files. Each is kept for as long as the program runs.
 */
#ifndef CM_MODELS_H
#define CM_MODELS_H

#include "src/plan/params.h"

#include <clustermark/model.h>

#include <jansson.h>

/* ---- models.c ---- */

/* Ended by NULL. */
extern const char *const cm_preset_names[];

/* The model's number, from 1, which models of one shape share; or -1 and the cause. */
int64_t cm_name_model(const char *preset_or_path, struct cm_error *);
const struct cm_model *cm_named_model(int64_t number);
/* For people: a preset's name, or the file's with the start of the digest. Valid UTF-8. */
const char *cm_model_name(int64_t number);
/* For keys: a preset's name, or a digest of the shape. */
struct cm_word cm_model_word(int64_t number);
/* The file that it was first read from, or NULL for a preset. Valid UTF-8. */
const char *cm_model_path(int64_t number);
/* Each file that has been read, from 0; NULL past the last. */
const char *cm_model_file(int index);

/* ---- model.c ---- */

/* Where cm_model_parameters saturates, since a row's metrics could not hold more exactly. */
#define CM_TOO_MANY_PARAMETERS 0x1p53

/* The value for a parameter's `of_model`. */
int64_t cm_model_field(const struct cm_model *, enum cm_projection, const char *name);
/* A new JSON object. */
json_t *cm_model_shape(const struct cm_model *);

/* ---- model_config.c ---- */

/* Reads a Hugging Face config.json, or says what in it is not modelled. */
bool cm_read_model_config(const json_t *config, struct cm_model *, struct cm_error *);

/* ---- model_text.c ---- */

/* The same from its text. */
bool cm_parse_model_config(const char *text, struct cm_model *, struct cm_error *);

#endif

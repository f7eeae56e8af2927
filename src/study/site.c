#include "config.h"

#include "src/study/site.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BY_POINT "each point has its own size: see --nodes and --gpus, before the --"
#define PER_NODE "a study has one rank for each GPU: give --gpus-per-node"
#define OWN_GPU "each rank picks its own GPU, and must see the others"
#define LOGS "each job writes its log into the study's folder"
#define ORDER "the study orders its own jobs; --begin or --hold delays them"
#define ALONE "each point must have its nodes to itself"
#define ANSWER "submit needs sbatch to queue one job from the script, and to answer with its number"

enum reach {
    POINTS,    /* only the points' jobs */
    PARTITION, /* the report's too, unless it has a partition of its own */
    ALL,
    SHAPE, /* refused for the points, but allowed for the report */
    REFUSED,
};

/* Any other option of sbatch goes to the points as it is. */
static const struct known_option {
    const char *name;
    char letter;
    enum reach reach;
    const char *why_refused;
} known_options[] = {
    {"account", 'A', ALL},
    {"comment", 0, ALL},
    {"exclude", 'x', ALL},
    {"export", 0, ALL},
    {"mail-type", 0, ALL},
    {"mail-user", 0, ALL},
    {"wckey", 0, ALL},
    {"constraint", 'C', PARTITION},
    {"partition", 'p', PARTITION},
    {"qos", 'q', PARTITION},
    {"reservation", 0, PARTITION},
    {"begin", 'b'},
    {"core-spec", 'S'},
    {"cpus-per-task", 'c'},
    {"distribution", 'm'},
    {"exclusive"},
    {"extra"},
    {"extra-node-info", 'B'},
    {"gpus-per-node"},
    {"gres"},
    {"hold", 'H'},
    {"input", 'i'},
    {"licenses", 'L'},
    {"mem"},
    {"mem-per-cpu"},
    {"mem-per-gpu"},
    {"no-kill", 'k'},
    {"no-requeue"},
    {"nodefile", 'F'},
    {"nodelist", 'w'},
    {"ntasks-per-node"},
    {"overcommit", 'O'},
    {"requeue"},
    {"time", 't'},
    {"verbose", 'v'},
    {"nodes", 'N', SHAPE, BY_POINT},
    {"ntasks", 'n', SHAPE, BY_POINT},
    {"gpus", 'G', SHAPE, PER_NODE},
    {"gpus-per-socket", 0, SHAPE, PER_NODE},
    {"gpus-per-task", 0, SHAPE, PER_NODE},
    {"ntasks-per-gpu", 0, SHAPE, PER_NODE},
    {"tres-per-task", 0, SHAPE, PER_NODE},
    {"gpu-bind", 0, SHAPE, OWN_GPU},
    {"tres-bind", 0, SHAPE, OWN_GPU},
    {"oversubscribe", 's', SHAPE, ALONE},
    {"job-name", 'J', REFUSED, "submit finds its jobs by their names"},
    {"output", 'o', REFUSED, LOGS},
    {"error", 'e', REFUSED, LOGS},
    {"open-mode", 0, REFUSED, LOGS},
    {"chdir", 'D', REFUSED, "the jobs run in the folder where submit did"},
    {"signal", 0, REFUSED, "the scripts ask for their own signal"},
    {"dependency", 'd', REFUSED, ORDER},
    {"kill-on-invalid-dep", 0, REFUSED, ORDER},
    {"clusters", 'M', REFUSED, "run submit on that cluster"},
    {"array", 'a', REFUSED, "see --repeats, before the --"},
    {"test-only", 0, REFUSED, "see --dry-run, before the --"},
    {"help", 'h', REFUSED, ANSWER},
    {"parsable", 0, REFUSED, ANSWER},
    {"quiet", 'Q', REFUSED, ANSWER},
    {"usage", 0, REFUSED, ANSWER},
    {"version", 'V', REFUSED, ANSWER},
    {"wait", 'W', REFUSED, ANSWER},
    {"wrap", 0, REFUSED, ANSWER},
};

struct cm_site cm_site_new(void)
{
    return (struct cm_site){
        json_object(), json_object(), CM_NOT_GIVEN,  CM_NOT_GIVEN,
        CM_NOT_GIVEN,  CM_NOT_GIVEN,  .requeues = 1, .environment = json_object()};
}

void cm_site_free(struct cm_site *site)
{
    json_decref(site->options);
    json_decref(site->report_options);
    json_decref(site->environment);
    cm_words_free(&site->modules);
    cm_words_free(&site->setup);
    cm_words_free(&site->mounts);
    cm_words_free(&site->launcher);
    free(site->container);
    free(site->program);
}

bool cm_parse_minutes(const char *text, int *minutes, struct cm_error *error)
{
    double parts[4] = {0};
    int count = 0;
    const char *rest = text;
    bool days = text[strspn(text, "0123456789")] == '-', ended = false;
    while (!ended && count < 3 + days && isdigit((unsigned char)*rest)) {
        char *end;
        parts[count++] = (double)strtol(rest, &end, 10);
        ended = !*end;
        rest = end + (*end == (days && count == 1 ? '-' : ':'));
    }
    double total = days         ? 1440 * parts[0] + 60 * parts[1] + parts[2] + parts[3] / 60
                   : count == 3 ? 60 * parts[0] + parts[1] + parts[2] / 60
                                : parts[0] + parts[1] / 60;
    if (!ended || total <= 0 || total > CM_MOST_MINUTES)
        return cm_error_set(error,
                            "must be minutes, H:MM:SS or D-H:MM:SS, above 0 and within a year, not "
                            "'%.60s'",
                            text);
    *minutes = (int)ceil(total);
    return true;
}

/* "8" or "h100:8". */
static bool set_gpus(struct cm_site *site, const char *text, struct cm_error *error)
{
    const char *colon = strrchr(text, ':');
    int length = colon ? (int)(colon + 1 - text) : 0;
    if (strpbrk(text, ", ") || length >= (int)sizeof site->gpu_type)
        return cm_error_set(error, "must be a count, or one type and its count as in h100:8");
    snprintf(site->gpu_type, sizeof site->gpu_type, "%.*s", length, text);
    site->gpus_as_gres = false;
    return cm_parse_count(text + length, 0, CM_MOST_RANKS_PER_NODE, &site->gpus_per_node, error);
}

static void put(json_t *options, const char *name, const char *value)
{
    json_object_set_new(options, name, value ? json_string_nocheck(value) : json_true());
}

static bool set_gres(struct cm_site *site, const char *text, struct cm_error *error)
{
    struct cm_words items = {0}, others = {0};
    cm_words_split(&items, text, ",");
    for (int i = 0, kinds = 0; i < items.count; i++) {
        const char *item = items.items[i];
        if (strcmp(item, "gpu") != 0 && strncmp(item, "gpu:", 4) != 0)
            cm_words_add(&others, "%s", item);
        else if (kinds++)
            cm_error_set(error, "must name one type of GPU");
        else
            site->gpus_as_gres = set_gpus(site, item[3] ? item + 4 : "1", error);
    }
    char *rest = cm_words_join(&others, ",");
    json_object_del(site->options, "gres");
    if (*rest)
        put(site->options, "gres", rest);
    free(rest);
    cm_words_free(&items);
    cm_words_free(&others);
    return !cm_error_is_set(error);
}

static bool check_value(const char *value, struct cm_error *error)
{
    return !value || !cm_has_control_character(value) ||
           cm_error_set(error, "a batch script cannot pass a line break or other control character "
                               "to Slurm");
}

bool cm_site_set(struct cm_site *site, const char *name, const char *value, struct cm_error *error)
{
    const char *text = value ? value : "";
    if (!check_value(value, error))
        return false;
    if (strcmp(name, "gpus-per-node") == 0)
        return set_gpus(site, text, error);
    if (strcmp(name, "gres") == 0)
        return set_gres(site, text, error);
    if (strcmp(name, "ntasks-per-node") == 0)
        return cm_parse_count(text, 1, CM_MOST_RANKS_PER_NODE, &site->ranks_per_node, error);
    if (strcmp(name, "cpus-per-task") == 0)
        return cm_parse_count(text, 1, CM_MOST_RANKS_PER_NODE, &site->cpus_per_rank, error);
    if (strcmp(name, "time") == 0)
        return cm_parse_minutes(text, &site->minutes, error);
    if (strcmp(name, "exclusive") == 0)
        return !value || cm_error_set(error, ALONE);
    if (strcmp(name, "requeue") == 0 || strcmp(name, "no-requeue") == 0) {
        site->never_requeue = name[0] == 'n';
        json_object_del(site->options, "requeue");
        if (site->never_requeue || !value) /* such as expedite */
            return true;
    }
    put(site->options, name, value);
    return true;
}

/* NULL for an option that is not in the table. sbatch would take a name's start for the name. */
static const struct known_option *find(const char *name, char letter, struct cm_error *error)
{
    const struct known_option *longer = NULL;
    for (int i = 0; i < CM_LENGTH(known_options); i++) {
        const struct known_option *option = &known_options[i];
        if (letter ? option->letter == letter : strcmp(option->name, name) == 0)
            return option;
        if (!letter && !longer && strncmp(option->name, name, strlen(name)) == 0)
            longer = option;
    }
    if (letter)
        cm_error_set(error, "sbatch has no such option");
    else if (!*name || name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_")])
        cm_error_set(error, "an option is written --name or --name=value");
    else if (longer)
        cm_error_set(error, "write the option in full, such as --%s", longer->name);
    return NULL;
}

/* Slurm's --tres-* options also count and bind other things than GPUs. */
static bool spares_gpus(const char *name, const char *value)
{
    if (!value || strncmp(name, "tres-", strlen("tres-")) != 0)
        return false;
    const char *gpu = strstr(value, "gpu");
    return !gpu || strncmp(gpu, "gpu:none", strlen("gpu:none")) == 0;
}

/* `next` is the word after it if that is no option. Gives how many of the two it took. */
static int add_option(struct cm_site *site, const char *word, const char *next, bool for_report,
                      struct cm_error *error)
{
    bool brief = word[1] != '-';
    int length = brief ? 2 : (int)strcspn(word, "=");
    const char *attached = !word[length] ? NULL : word + length + !brief;
    const char *value = attached ? attached : next;
    char *given = cm_format("%.*s", length, word);
    const struct known_option *known = find(given + 2, brief ? word[1] : 0, error);
    const char *name = known ? known->name : given + 2;
    if (known && known->reach >= (for_report ? REFUSED : SHAPE) && !spares_gpus(name, value))
        cm_error_set(error, "%s", known->why_refused);
    if (!cm_error_is_set(error) && !for_report)
        cm_site_set(site, name, value, error);
    else if (!cm_error_is_set(error) && check_value(value, error))
        put(site->report_options, name, value);
    if (cm_error_is_set(error))
        cm_error_prefix(error, "cannot pass %.60s on to sbatch", given);
    free(given);
    return attached || !next ? 1 : 2;
}

bool cm_site_add_options(struct cm_site *site, char *const *words, int count, bool for_report,
                         struct cm_error *error)
{
    for (int i = 0; i < count && !cm_error_is_set(error);) {
        if (words[i][0] != '-' || !words[i][1])
            return cm_error_set(error, "expected an option of sbatch, not '%.60s'", words[i]);
        const char *next = i + 1 < count && words[i + 1][0] != '-' ? words[i + 1] : NULL;
        i += add_option(site, words[i], next, for_report, error);
    }
    return !cm_error_is_set(error);
}

const char *cm_site_option(const struct cm_site *site, const char *name)
{
    return json_string_value(json_object_get(site->options, name));
}

json_t *cm_site_report_options(const struct cm_site *site)
{
    json_t *options = json_object();
    bool elsewhere = json_object_get(site->report_options, "partition");
    for (int i = 0; i < CM_LENGTH(known_options); i++) {
        const struct known_option *option = &known_options[i];
        json_t *value = json_object_get(site->options, option->name);
        if (value && (option->reach == ALL || (option->reach == PARTITION && !elsewhere)))
            json_object_set(options, option->name, value);
    }
    json_object_update(options, site->report_options);
    return options;
}

bool cm_site_uses_srun(const struct cm_site *site)
{
    return !site->launcher.count || strcmp(basename(site->launcher.items[0]), "srun") == 0;
}

/* sbatch's variable for an option is its name in capitals, but for these. */
static struct cm_word variable_of(const char *option)
{
    static const char *const odd[][2] = {
        {"array", "ARRAY_INX"},      {"bb", "BURST_BUFFER"},     {"cpu-freq", "CPU_FREQ_REQ"},
        {"mem", "MEM_PER_NODE"},     {"time", "TIMELIMIT"},      {"verbose", "DEBUG"},
        {"segment", "SEGMENT_SIZE"}, {"switches", "REQ_SWITCH"},
    };
    for (int i = 0; i < CM_LENGTH(odd); i++)
        option = strcmp(option, odd[i][0]) == 0 ? odd[i][1] : option;
    struct cm_word variable;
    snprintf(variable.text, sizeof variable.text, "SBATCH_%.40s", option);
    for (char *letter = variable.text; *letter; letter++)
        *letter = (char)(*letter == '-' ? '_' : toupper((unsigned char)*letter));
    return variable;
}

void cm_site_clear_environment(const struct cm_site *site)
{
    static const char *const in_every_script[] = {"exclusive",   "gpus-per-node", "gres",
                                                  "mem-per-cpu", "mem-per-gpu",   "no-requeue",
                                                  "requeue",     "time"};
    for (int i = 0; i < CM_LENGTH(in_every_script); i++)
        unsetenv(variable_of(in_every_script[i]).text);
    /* Otherwise a site's variable replaces the scripts' --mem=0, which it may forbid. */
    if (cm_site_option(site, "mem-per-cpu") || cm_site_option(site, "mem-per-gpu"))
        unsetenv(variable_of("mem").text);
    for (int i = 0; i < CM_LENGTH(known_options); i++) {
        const struct known_option *option = &known_options[i];
        struct cm_word variable = variable_of(option->name);
        if (option->reach >= SHAPE && !spares_gpus(option->name, getenv(variable.text)))
            unsetenv(variable.text);
    }
    const char *name;
    json_t *value;
    json_object_foreach (site->options, name, value)
        unsetenv(variable_of(name).text);
}

/* The batch scripts. Whatever came from a user is quoted, but for the profile's `setup`. */
#include "config.h"

#include "src/study/study.h"

#include "src/support/lines.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%"
enum { LINE_WIDTH = 96 };

struct script {
    const struct cm_study *study;
    FILE *out;
    char *text;
    size_t size;
    int column; /* of a list of words */
};

/* To free. Never more than a line, since sbatch looks for #PBS lines even inside quotes. */
static char *quoted(const char *text)
{
    if (!cm_has_control_character(text))
        return cm_quote_words(1, (char *[]){(char *)text});
    char *escaped = cm_allocate(4 * strlen(text) + 4, 1), *end = escaped + sprintf(escaped, "$'");
    for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++)
        end += sprintf(end,
                       *byte < ' ' || *byte == 0x7f ? "\\%03o"
                       : strchr("\\'", *byte)       ? "\\%c"
                                                    : "%c",
                       *byte);
    *end = '\'';
    return escaped;
}

/* A word of a command that may run over several lines. It is code, and not quoted. */
static void put_code(struct script *script, const char *code)
{
    if (script->column + (int)strlen(code) > LINE_WIDTH)
        script->column = fprintf(script->out, "\n   ") - 1;
    script->column += fprintf(script->out, " %s", code);
}

/* The same for text, which it frees. */
static void put_word(struct script *script, char *text)
{
    char *code = quoted(text);
    put_code(script, code);
    free(code);
    free(text);
}

static void put_words(struct script *script, const struct cm_words *words, int first)
{
    for (int i = first; i < words->count; i++)
        put_word(script, cm_format("%s", words->items[i]));
}

static void put_line(struct script *script, const char *before, const char *text, const char *after)
{
    char *code = quoted(text);
    fprintf(script->out, "%s%s%s\n", before, code, after);
    free(code);
}

/* sbatch has quotes and backslashes of its own, and expands nothing. */
static void put_directive(struct script *script, const char *name, const char *value)
{
    bool plain = !value || !value[strspn(value, PLAIN)];
    fprintf(script->out, "#SBATCH --%s%s%s", name, value ? "=" : "", plain ? "" : "\"");
    for (const char *letter = value ? value : ""; *letter; letter++)
        fprintf(script->out, strchr("\\\"", *letter) ? "\\%c" : "%c", *letter);
    fputs(plain ? "\n" : "\"\n", script->out);
}

static void put_directives(struct script *script, json_t *options)
{
    const char *name;
    json_t *value;
    json_object_foreach (options, name, value)
        put_directive(script, name, json_string_value(value));
}

static void put_log(struct script *script, const char *name)
{
    /* In Slurm's file patterns %% is a %; but one backslash turns that off, and \\ is a \. */
    char *path = cm_study_path(script->study, name, "log");
    char special = strchr(path, '\\') ? '\\' : '%';
    char *pattern = cm_allocate(2 * strlen(path) + 1, 1), *end = pattern;
    for (const char *letter = path; *letter; letter++)
        for (int i = 0; i <= (*letter == special); i++)
            *end++ = *letter;
    put_directive(script, "output", pattern);
    put_directive(script, "open-mode", "append");
    free(pattern);
    free(path);
}

char *cm_job_name(const struct cm_study *study, const char *name)
{
    uint32_t digest = (uint32_t)cm_hash_text(0, study->folder);
    return cm_format("%s-clustermark-%08" PRIx32, name, digest);
}

static void begin(struct script *script, const struct cm_study *study, const char *name,
                  const char *purpose)
{
    *script = (struct script){study};
    script->out = open_memstream(&script->text, &script->size);
    if (!script->out)
        cm_abort("out of host memory");
    char *job = cm_job_name(study, name);
    fprintf(script->out,
            "#!/bin/bash\n"
            "# %s\n"
            "# `clustermark submit` writes this file anew each time. sbatch takes it as it is.\n"
            "#SBATCH --job-name=%s\n",
            purpose, job);
    free(job);
    put_log(script, name);
}

/* The report reads the two lines that this puts around the log. */
static void put_preamble(struct script *script, bool needs_modules)
{
    const struct cm_site *site = &script->study->site;
    fputs("\necho \"== job $SLURM_JOB_ID starts at $(date -u +%FT%TZ)\"\n"
          "trap 'echo \"== job $SLURM_JOB_ID ends with status $?\"' EXIT\n",
          script->out);
    if (site->modules.count)
        fputs("command -v module >/dev/null || source /etc/profile\n", script->out);
    for (int i = 0; i < site->modules.count; i++)
        put_line(script, "module load ", site->modules.items[i], needs_modules ? " || exit 2" : "");
    for (int i = 0; i < site->setup.count; i++)
        fprintf(script->out, "%s\n", site->setup.items[i]);
    const char *name;
    json_t *value;
    json_object_foreach (site->environment, name, value) {
        fprintf(script->out, "export %s=", name);
        put_line(script, "", json_string_value(value), "");
    }

    char *program = realpath("/proc/self/exe", NULL);
    put_line(script, "\nclustermark=", program ? program : "clustermark", "");
    put_line(script, "study=", script->study->folder, "");
    free(program);
}

/* For sbatch or srun: the option's name, and its value to free. */
static const char *gpu_option(const struct cm_site *site, char **value)
{
    const char *others = cm_site_option(site, "gres");
    if (site->gpus_as_gres)
        *value = cm_format("gpu:%s%d%s%s", site->gpu_type, site->gpus_per_node, others ? "," : "",
                           others ? others : "");
    else
        *value = cm_format("%s%d", site->gpu_type, site->gpus_per_node);
    return site->gpus_as_gres ? "gres" : "gpus-per-node";
}

static void put_resources(struct script *script, const struct cm_trial *trial)
{
    const struct cm_site *site = &script->study->site;
    json_t *options = json_copy(site->options);
    fprintf(script->out, "#SBATCH --nodes=%d\n#SBATCH --ntasks-per-node=%d\n", trial->nodes,
            trial->ranks_per_node);
    if (site->gpus_per_node) {
        char *value;
        const char *name = gpu_option(site, &value);
        put_directive(script, name, value);
        json_object_del(options, name);
        free(value);
    }
    if (site->cpus_per_rank > 0)
        fprintf(script->out, "#SBATCH --cpus-per-task=%d\n", site->cpus_per_rank);
    put_directive(script, "exclusive", NULL);
    if (!cm_site_option(site, "mem") && !cm_site_option(site, "mem-per-cpu") &&
        !cm_site_option(site, "mem-per-gpu"))
        put_directive(script, "mem", "0");
    fprintf(script->out, "#SBATCH --time=%02d:%02d:00\n#SBATCH --signal=B:USR1@%d\n",
            trial->minutes / 60, trial->minutes % 60, cm_notice_s(trial->minutes));
    put_directive(script, site->never_requeue ? "no-requeue" : "requeue", NULL);
    put_directives(script, options);
    json_decref(options);
}

static void put_container(struct script *script)
{
    const struct cm_study *study = script->study;
    const struct cm_site *site = &study->site;
    char *mounts = cm_words_join(&site->mounts, ",");
    put_word(script, cm_format("--container-image=%s", site->container));
    put_word(script, cm_format("--container-mounts=%s:%s%s%s", study->folder, study->folder,
                               *mounts ? "," : "", mounts));
    put_word(script, cm_format("--container-workdir=%s", study->folder));
    free(mounts);

    /* Otherwise the image's own values would win. */
    struct cm_words names = {0};
    for (void *at = json_object_iter(site->environment); at;
         at = json_object_iter_next(site->environment, at))
        cm_words_add(&names, "%s", json_object_iter_key(at));
    char *joined = cm_words_join(&names, ",");
    if (names.count)
        put_word(script, cm_format("--container-env=%s", joined));
    free(joined);
    cm_words_free(&names);
}

/* Not --gpu-bind=none, with which a rank also sees other jobs' GPUs where there is no cgroup. */
static void put_srun_options(struct script *script, const struct cm_trial *trial)
{
    const struct cm_site *site = &script->study->site;
    put_word(script, cm_format("--nodes=%d", trial->nodes));
    put_word(script, cm_format("--ntasks=%d", cm_trial_ranks(trial)));
    put_word(script, cm_format("--ntasks-per-node=%d", trial->ranks_per_node));
    if (site->gpus_per_node) {
        char *value;
        const char *name = gpu_option(site, &value);
        put_word(script, cm_format("--%s=%s", name, value));
        free(value);
    }
    put_word(script, site->cpus_per_rank > 0 ? cm_format("--cpus-per-task=%d", site->cpus_per_rank)
                                             : cm_format("--cpu-bind=none"));
    put_code(script, "--export=ALL");
    if (site->container)
        put_container(script);
}

static bool launcher_has(const struct cm_site *site, const char *option)
{
    for (int i = 1; i < site->launcher.count; i++)
        if (strncmp(site->launcher.items[i], option, strlen(option)) == 0)
            return true;
    return false;
}

/* Slurm's PMIx plug-in mixes up a node's number in the job with its number in the step. */
static void put_first_nodes(struct script *script, const struct cm_trial *trial)
{
    static const char *const choices[] = {"--nodelist", "--nodefile", "--exclude", "--relative",
                                          "-w",         "-F",         "-x",        "-r"};
    for (int i = 0; i < CM_LENGTH(choices); i++)
        if (launcher_has(&script->study->site, choices[i]))
            return;
    fprintf(
        script->out,
        "# PMIx can hang in a step that leaves out the first nodes of its allocation.\n"
        "if [ \"$CLUSTERMARK_STEP\" ] && [ \"$SLURM_JOB_NUM_NODES\" != %d ]; then\n"
        "    first=$(scontrol show hostnames \"$SLURM_JOB_NODELIST\" | head -n %d | paste -sd,)\n"
        "    launcher+=(--nodelist=\"$first\")\n"
        "fi\n",
        trial->nodes, trial->nodes);
}

static void put_launcher(struct script *script, const struct cm_trial *trial)
{
    const struct cm_site *site = &script->study->site;
    bool srun = cm_site_uses_srun(site);
    char *name = quoted(site->launcher.count ? site->launcher.items[0] : "srun");
    script->column = fprintf(script->out, "launcher=(%s", name);
    if (srun)
        put_srun_options(script, trial);
    else
        script->column += fprintf(script->out, " -np %d --map-by ppr:%d:node --bind-to none",
                                  cm_trial_ranks(trial), trial->ranks_per_node);
    put_words(script, &site->launcher, 1);
    fputs(")\n", script->out);
    if (srun)
        put_first_nodes(script, trial);
    if (srun && !launcher_has(site, "--mpi"))
        fprintf(script->out,
                "if [ -z \"$SLURM_MPI_TYPE\" ] && %s --mpi=list 2>&1 | grep -q pmix; then\n"
                "    launcher+=(--mpi=pmix)\n"
                "fi\n",
                name);
    free(name);
}

static void put_run(struct script *script)
{
    const struct cm_study *study = script->study;
    const struct cm_site *site = &study->site;
    char *program = site->program     ? quoted(site->program)
                    : site->container ? cm_format("clustermark")
                                      : cm_format("\"$clustermark\"");
    script->column = fprintf(script->out, "run=(%s run", program);
    if (study->suite_text)
        put_code(script, "\"$study/" CM_SUITE_COPY "\"");
    else
        put_word(script, cm_format("%s", study->subject));
    put_words(script, &study->arguments, 0);
    put_code(script, "--resume -o \"$results\")\n");
    free(program);
}

static const char supervision[] =
    "rows() { \"$clustermark\" show --format csv \"$results\" 2>/dev/null | tail -n +2 | wc -l; }\n"
    "rows_before=$(rows)\n"
    "\n"
    "# Shortly before the time limit Slurm sends USR1, on which the ranks save and stop.\n"
    "# A signal also ends `wait`, so wait again.\n"
    "\"${launcher[@]}\" \"${run[@]}\" &\n"
    "ranks=$! out_of_time=\n"
    "trap 'out_of_time=1 signalled=1; kill -USR1 $ranks 2>/dev/null' USR1\n"
    "trap 'signalled=1' TERM\n"
    "while signalled=; wait $ranks; status=$?; [ \"$signalled\" ] && [ $status -gt 128 ]; do :; "
    "done\n";

static const char requeuing[] =
    "\n"
    "# Go on in a new turn, if this one got somewhere. A step of an allocation has no such turn.\n"
    "if [ \"$out_of_time\" ] && [ $status -gt 2 ] && [ -z \"$CLUSTERMARK_STEP\" ] &&\n"
    "    [ \"${SLURM_RESTART_COUNT:-0}\" -lt $requeues ] && [ \"$(rows)\" -gt \"$rows_before\" ] "
    "&&\n"
    "    \"$clustermark\" show \"$results\" 2>&1 >/dev/null | grep -q 'the run is incomplete'; "
    "then\n"
    "    echo \"out of time: requeueing job $SLURM_JOB_ID\"\n"
    "    scontrol requeue \"$SLURM_JOB_ID\"\n"
    "fi\n";

static const char budget_guard[] =
    "# Slurm requeues jobs too, and --max-node-hours has counted only so many starts.\n"
    "if [ -z \"$CLUSTERMARK_STEP\" ] && [ \"${SLURM_RESTART_COUNT:-0}\" -gt $requeues ]; then\n"
    "    echo \"one more start could pass --max-node-hours; submit again to go on\"\n"
    "    exit 3\n"
    "fi\n";

char *cm_trial_script(const struct cm_study *study, const struct cm_trial *trial)
{
    struct script script;
    char purpose[128], *here = getcwd(NULL, 0);
    snprintf(purpose, sizeof purpose,
             "A scaling study's point of %d node%s x %d rank%s, repeat %d.", trial->nodes,
             cm_plural(trial->nodes), trial->ranks_per_node, cm_plural(trial->ranks_per_node),
             trial->repeat);
    begin(&script, study, trial->name, purpose);
    put_resources(&script, trial);
    put_preamble(&script, true);
    fprintf(script.out, "results=$study/%s.h5\nrequeues=%d\n", trial->name,
            study->site.never_requeue ? 0 : study->site.requeues);
    if (here)
        put_line(&script, "cd ", here, " || cd \"$study\" || exit 2");
    free(here);
    if (study->most_node_hours > 0)
        fputs(budget_guard, script.out);
    fputc('\n', script.out);
    put_launcher(&script, trial);
    put_run(&script);
    fprintf(script.out, "%s%sexit $status\n", supervision, requeuing);
    fclose(script.out);
    return script.text;
}

char *cm_report_script(const struct cm_study *study)
{
    struct script script;
    json_t *own = cm_site_report_options(&study->site);
    json_t *options = json_pack("{s:s, s:s, s:o, s:b}", "nodes", "1", "ntasks", "1", "time",
                                json_sprintf("%d", cm_report_minutes(study)), "no-requeue", true);
    json_object_update(options, own);
    begin(&script, study, CM_REPORT_NAME, "A scaling study's report, of whatever results it has.");
    put_directives(&script, options);
    put_preamble(&script, false);
    fputs("\"$clustermark\" report \"$study\"\n", script.out);
    fclose(script.out);
    json_decref(own);
    json_decref(options);
    return script.text;
}

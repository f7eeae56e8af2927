/* A verdict as JUnit XML: a suite of the tests, and one of the findings. */
#include "config.h"

#include "src/cli/findings.h"

#include "src/support/files.h"
#include "src/support/text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* In the order of their elements' names. */
enum ending { FAILURE, ERROR, SKIPPED, PASSED };
static const char *const elements[] = {"failure", "error", "skipped"};

struct entry {
    enum ending ending;
    char *kind, *name, *message, *details;
};

/* XML has no way to write control characters, U+FFFE or U+FFFF. */
static void put_text(FILE *out, const char *text)
{
    for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++) {
        bool barred = byte[0] == 0xef && byte[1] == 0xbf && byte[2] >= 0xbe;
        if (strchr("<>&\"'\n", *byte))
            fprintf(out, "&#%d;", *byte);
        else
            fputc(barred || *byte < ' ' ? '?' : *byte, out);
        byte += barred ? 2 : 0;
    }
}

static void put_attribute(FILE *out, const char *name, const char *value)
{
    fprintf(out, " %s=\"", name);
    put_text(out, value);
    fputc('"', out);
}

static void put_entry(FILE *out, const struct entry *entry)
{
    fputs("    <testcase", out);
    put_attribute(out, "classname", entry->kind);
    put_attribute(out, "name", entry->name);
    const char *element = entry->ending == PASSED ? "system-out" : elements[entry->ending];
    fprintf(out, ">\n      <%s", element);
    if (entry->ending != PASSED)
        put_attribute(out, "message", entry->message);
    fputc('>', out);
    put_text(out, entry->details);
    fprintf(out, "</%s>\n    </testcase>\n", element);
}

static struct entry test_entry(const void *data)
{
    const struct cm_judged_row *row = data;
    const char *unit = cm_or_empty(row->unit), *note = cm_or_empty(row->note);
    return (struct entry){
        cm_is_left_out(row)                     ? SKIPPED
        : strcmp(row->outcome, "passed") == 0   ? PASSED
        : strcmp(row->outcome, "untested") == 0 ? ERROR
                                                : FAILURE,
        cm_format("clustermark.tests"),
        cm_format("%s", row->test),
        cm_format("%s", cm_is_left_out(row) ? note : row->outcome),
        cm_format("median: %s\nworst: %s\nnotes: %s", cm_si_word(row->median, unit).text,
                  cm_si_word(row->worst, unit).text, note),
    };
}

static struct entry finding_entry(const void *data)
{
    const struct cm_finding_row *row = data;
    return (struct entry){
        cm_is_gap(row) ? ERROR : FAILURE,
        cm_format("clustermark.%s", row->kind),
        cm_format("%s%s%s%s%s", row->hosts, *row->pci ? " " : "", row->pci, *row->hosts ? ": " : "",
                  row->test),
        cm_format("%s", row->text),
        cm_format("%s\nranks: %s\nuuid: %s\nevidence: %s", row->text, row->ranks, row->uuid,
                  cm_or_empty(row->evidence)),
    };
}

static void put_suite(FILE *out, const char *name, const struct cm_rows *rows,
                      struct entry (*make)(const void *), const struct cm_judgement *judgement)
{
    struct entry *entries = cm_allocate(rows->count, sizeof *entries);
    size_t counts[PASSED + 1] = {0};
    for (size_t i = 0; i < rows->count; i++) {
        entries[i] = make(cm_rows_at(rows, i));
        counts[entries[i].ending]++;
    }
    fprintf(
        out,
        "  <testsuite name=\"%s\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" skipped=\"%zu\">\n"
        "    <properties>\n      <property name=\"verdict\" value=\"%s\"/>\n"
        "      <property name=\"exclude\"",
        name, rows->count, counts[FAILURE], counts[ERROR], counts[SKIPPED],
        cm_result_names[judgement->result]);
    put_attribute(out, "value", judgement->exclude);
    struct cm_findings findings = cm_judgement_view(judgement);
    char *conclusion = cm_conclusion_of(&findings);
    fputs("/>\n      <property name=\"conclusion\"", out);
    put_attribute(out, "value", conclusion);
    free(conclusion);
    fputs("/>\n    </properties>\n", out);
    for (struct entry *entry = entries; entry < entries + rows->count; entry++) {
        put_entry(out, entry);
        free(entry->kind);
        free(entry->name);
        free(entry->message);
        free(entry->details);
    }
    fputs("  </testsuite>\n", out);
    free(entries);
}

bool cm_write_junit(const struct cm_judgement *judgement, const char *path, struct cm_error *error)
{
    if (cm_is_hdf5(path))
        return cm_error_set(error, "--junit would replace %s, which holds results", path);
    struct stat status;
    bool direct = lstat(path, &status) == 0 && !S_ISREG(status.st_mode);
    char *draft = direct ? cm_format("%s", path) : cm_format("%s.%d.tmp", path, (int)getpid());
    FILE *out = fopen(draft, "we");
    bool ok = out;
    if (out) {
        fputs(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"clustermark check\">\n",
            out);
        put_suite(out, "tests", &judgement->tests, test_entry, judgement);
        put_suite(out, "findings", &judgement->findings, finding_entry, judgement);
        fputs("</testsuites>\n", out);
        ok = !ferror(out);
        ok = fclose(out) == 0 && ok && (direct || rename(draft, path) == 0);
    }
    if (!ok)
        cm_error_set(error, "cannot write %s: %s", path, strerror(errno));
    if (!ok && !direct)
        unlink(draft);
    free(draft);
    return ok;
}

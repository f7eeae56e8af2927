#include "config.h"

#include "src/launch/nccl_config.h"

#include "src/support/files.h"
#include "src/support/text.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* As NCCL reads it: nothing is trimmed or unquoted, and a name's first value stays. */
static void add_file(json_t *files, const char *path)
{
    struct cm_error ignored = {0};
    char *text = cm_read_verbatim(path, 1, &ignored), *rest = text;
    if (!text)
        return;
    cm_repair_utf8(text);
    json_t *settings = json_object();
    for (char *value; (value = strsep(&rest, "\n"));) {
        const char *name = strsep(&value, "=");
        if (value && name[0] != '#' && !json_object_get(settings, name))
            json_object_set_new(settings, name, json_string(value));
    }
    char *key = cm_format("%s", path);
    cm_repair_utf8(key);
    json_object_set_new(files, key, settings);
    free(key);
    free(text);
}

json_t *cm_nccl_config_files(int version)
{
    json_t *files = json_object();
    const char *named = version >= 22300 ? getenv("NCCL_CONF_FILE") : NULL;
    if (named && *named) {
        add_file(files, named);
    } else {
        const struct passwd *user = version < 23000 ? getpwuid(getuid()) : NULL;
        const char *home = version >= 23000 ? getenv("HOME") : user ? user->pw_dir : NULL;
        char *own = cm_format("%s/.nccl.conf", home ? home : "");
        if (home)
            add_file(files, own);
        free(own);
    }
    add_file(files, "/etc/nccl.conf");
    return files;
}

const char *cm_nccl_setting(json_t *files, const char *name)
{
    const char *value = getenv(name), *path;
    json_t *settings;
    json_object_foreach (files, path, settings)
        if (!value)
            value = json_string_value(json_object_get(settings, name));
    return value;
}

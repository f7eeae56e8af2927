/* Prints all the PTX that is embedded in a program. */
#include "tests/emulator/cudart/fatbin.h"
#include "tests/emulator/node/node.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

static void print_fatbin(const struct fatbin *fatbin)
{
    for (const struct fatbin_entry *entry = NULL; (entry = fatbin_next(fatbin, entry));) {
        if (entry->kind != FATBIN_PTX)
            continue;
        char *text = fatbin_text(entry);
        puts(text);
        free(text);
    }
}

int main(int argc, char **argv)
{
    struct stat status;
    int file = argc == 2 ? open(argv[1], O_RDONLY) : -1;
    if (file < 0 || fstat(file, &status))
        node_fatal("usage: print_ptx PROGRAM");
    size_t bytes = status.st_size;
    const char *contents = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE, file, 0);
    if (contents == MAP_FAILED)
        node_fatal("cannot map %s", argv[1]);
    for (size_t at = 0; at + sizeof(struct fatbin) <= bytes; at += _Alignof(struct fatbin)) {
        const struct fatbin *fatbin = (const struct fatbin *)(contents + at);
        if (fatbin->magic == FATBIN_MAGIC && fatbin->header_bytes == sizeof *fatbin &&
            fatbin->bytes <= bytes - at - sizeof *fatbin)
            print_fatbin(fatbin);
    }
    return 0;
}

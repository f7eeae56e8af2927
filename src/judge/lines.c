#include "config.h"

#include "src/judge/lines.h"

#include "src/support/support.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { PIECE_BYTES = 64 << 10, LONGEST_BYTES = 1 << 30 };

bool cm_lines_fill(struct cm_line_reader *reader)
{
    if (reader->taken) {
        memmove(reader->text, reader->text + reader->taken, reader->length - reader->taken);
        reader->length -= reader->taken;
        reader->searched -= reader->taken;
        reader->taken = 0;
    }
    if (reader->length + PIECE_BYTES > reader->room) {
        reader->room = reader->length + reader->length / 2 + PIECE_BYTES;
        reader->text = cm_reallocate(reader->text, reader->room, 1);
    }
    ssize_t got = read(reader->descriptor, reader->text + reader->length, PIECE_BYTES);
    reader->length += got > 0 ? got : 0;
    reader->ended |= got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR) ||
                     reader->length > LONGEST_BYTES;
    return got > 0 && !reader->ended;
}

const char *cm_lines_next(struct cm_line_reader *reader)
{
    size_t unseen = reader->length - reader->searched;
    char *end = unseen ? memchr(reader->text + reader->searched, '\n', unseen) : NULL;
    reader->searched = end ? (size_t)(end + 1 - reader->text) : reader->length;
    if (!end)
        return NULL;
    const char *line = reader->text + reader->taken;
    *end = '\0';
    reader->taken = reader->searched;
    return line;
}

void cm_lines_close(struct cm_line_reader *reader)
{
    close(reader->descriptor);
    free(reader->text);
    *reader = (struct cm_line_reader){-1, true};
}

bool cm_send_line(int socket, const json_t *value)
{
    char *text = json_dumps(value, JSON_COMPACT);
    size_t length = strlen(text) + 1, sent = 0;
    text[length - 1] = '\n';
    while (sent < length) {
        ssize_t more = send(socket, text + sent, length - sent, MSG_NOSIGNAL);
        if (more < 0 && errno != EINTR)
            break;
        sent += more > 0 ? more : 0;
    }
    free(text);
    return sent == length;
}

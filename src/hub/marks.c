#include "hub/marks.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/io.h"

enum { PATIENCE_SECONDS = 2, STAT_LIMIT_BYTES = 4096, MOST_ANCESTORS = 1000 };
enum { STAT_PPID = 1, STAT_START = 19 }; /* among the words after the command's name */

/* The start time and the PID namespace keep the name apart from that of any other with this pid. */
static struct sockaddr_un address_for(int64_t pid, int64_t *parent)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct stat space = {0};
    struct buf text = {0};
    struct span word = NO_SPAN;
    char path[40];

    *parent = 0;
    snprintf(path, sizeof(path), "/proc/%" PRId64 "/stat", pid);
    io_read_file(AT_FDCWD, path, STAT_LIMIT_BYTES, &text);
    struct span rest = span_skip(span_of(strrchr(buf_text(&text), ')')), 1);

    for (int i = 0; i <= STAT_START && span_word(&rest, &word); i++)
        if (i == STAT_PPID)
            span_integer(&word, parent);
    stat("/proc/self/ns/pid", &space);
    snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1,
             "lapwing-marks-%ju-%" PRId64 "-%.*s", (uintmax_t)space.st_ino, pid, SPAN_ARG(word));
    buf_free(&text);
    return address;
}

int marks_listen(int32_t supervisor_pid)
{
    int64_t parent;
    struct sockaddr_un address = address_for(supervisor_pid, &parent);
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), yes = 1;

    if (fd >= 0 && (setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &yes, sizeof(yes)) != 0 ||
                    bind(fd, (struct sockaddr *)&address, sizeof(address)) != 0))
        io_close(&fd);
    return fd;
}

bool marks_receive(int fd, struct buf *text)
{
    /* There is room for the credentials alone, so descriptors that a sender adds are dropped. */
    union {
        struct cmsghdr head;
        char bytes[CMSG_SPACE(sizeof(struct ucred))];
    } control = {0};
    struct ucred sender;

    text->len = 0;
    struct iovec room = {buf_room(text, MARK_LIMIT_BYTES), MARK_LIMIT_BYTES};
    struct msghdr message = {.msg_iov = &room,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof(control)};
    ssize_t len = recvmsg(fd, &message, MSG_CMSG_CLOEXEC);

    memcpy(&sender, CMSG_DATA(&control.head), sizeof(sender));
    if (len > 0 && control.head.cmsg_type == SCM_CREDENTIALS &&
        (sender.uid == getuid() || sender.uid == 0))
        text->len = (size_t)len;
    return len >= 0;
}

bool marks_send(const char *text, struct err *e)
{
    struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), cause = ECONNREFUSED;
    int64_t pid = getppid();

    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) != 0)
        cause = errno;
    for (int i = 0; cause == ECONNREFUSED && pid > 0 && i < MOST_ANCESTORS; i++) {
        struct sockaddr_un address = address_for(pid, &pid);

        cause = sendto(fd, text, strlen(text), 0, (struct sockaddr *)&address, sizeof(address)) < 0
                    ? errno
                    : 0;
    }
    io_close(&fd);
    if (cause == ECONNREFUSED)
        return err_set(e, "there is no recording to mark; this works within the command of "
                          "`lapwing record -- COMMAND`, on the same machine");
    return !cause || err_set(e, "the recorder did not take the mark: %s", strerror(cause));
}

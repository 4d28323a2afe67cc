#include "hub/marks.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/io.h"

enum { PATIENCE_SECONDS = 2 };

void marks_name_socket(void)
{
    char name[32];

    snprintf(name, sizeof(name), "lapwing-%016" PRIx64, io_random());
    setenv(MARK_SOCKET_VARIABLE, name, 1);
}

static struct sockaddr_un address_of_recorder(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const char *name = getenv(MARK_SOCKET_VARIABLE);

    snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "%s", name ? name : "");
    return address;
}

int marks_listen(void)
{
    struct sockaddr_un address = address_of_recorder();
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
    struct sockaddr_un address = address_of_recorder();
    struct timeval patience = {.tv_sec = PATIENCE_SECONDS};

    if (!getenv(MARK_SOCKET_VARIABLE))
        return err_set(e, "there is no recording to mark; this works within the command of "
                          "`lapwing record -- COMMAND`, on the same machine");
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool sent =
        fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) == 0 &&
        sendto(fd, text, strlen(text), 0, (struct sockaddr *)&address, sizeof(address)) >= 0;

    if (!sent)
        err_format(e, "the recorder has ended, or is on another machine: %s", strerror(errno));
    io_close(&fd);
    return sent;
}

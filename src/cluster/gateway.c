#include "cluster/gateway.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"

#define RETRY_AFTER_US (3 * SECOND)

enum { LONGEST_SOCKET_FOLDER = 50 }; /* a socket's whole path has 107 bytes, and ssh adds to it */

static void disconnect(struct gateway *g)
{
    child_end(g->child);
    g->child = NULL;
    if (g->socket)
        unlink(g->socket);
    mem_replace_text(&g->socket, NULL);
}

void gateway_fail(struct gateway *g, struct span reason, enum ssh_failure failure)
{
    free(g->reason);
    g->reason = mem_format("jump host %s: %.*s", VEC_LAST(g->command), SPAN_ARG(reason));
    g->failure = failure;
    g->retry_us = clock_boot_us() + (g->state == GATEWAY_OPEN ? 0 : RETRY_AFTER_US);
    g->state = GATEWAY_FAILED;
    disconnect(g);
}

static void on_end(void *context)
{
    struct gateway *g = context;
    struct span errors = child_errors(g->child), reason = ssh_reason(errors);

    if (g->state == GATEWAY_CHECKING) {
        g->state = child_status(g->child) == 0 ? GATEWAY_OPEN : GATEWAY_IDLE;
        g->checked = true;
        disconnect(g);
        return;
    }
    bool answer_was_wrong = g->prompted && g->state != GATEWAY_OPEN;

    gateway_fail(g, reason.len ? reason : span_of("the connection closed"),
                 answer_was_wrong ? SSH_REFUSED : ssh_classify(errors));
}

/* ssh makes the socket for its owner alone, and removes it when it ends. */
static char *new_socket_path(void)
{
    const char *folders[] = {getenv("XDG_RUNTIME_DIR"), getenv("TMPDIR"), "/tmp", "/dev/shm"};
    const char *folder = ".";

    for (size_t i = COUNT_OF(folders); i-- > 0;)
        if (folders[i] && strlen(folders[i]) <= LONGEST_SOCKET_FOLDER &&
            !strpbrk(folders[i], "%$ ") && access(folders[i], W_OK | X_OK) == 0)
            folder = folders[i];
    return mem_format("%s/lapwing-%016" PRIx64, folder, io_random());
}

static void start(struct gateway *g, const struct prompts *prompts)
{
    struct err e;

    g->socket = g->checked ? new_socket_path() : NULL;
    g->state = g->checked ? GATEWAY_CONNECTING : GATEWAY_CHECKING;
    g->prompted = false;
    text_list argv = g->checked ? ssh_gateway_command(&g->command, g->socket, prompts != NULL)
                                : ssh_gateway_check_command(&g->command);

    g->child = child_start(g->loop, &argv, prompts_environment(prompts),
                           (struct child_events){.on_end = on_end, .context = g}, &e);
    if (!g->child)
        gateway_fail(g, span_of(e.text), SSH_UNREACHABLE);
    text_list_free(&argv);
}

void gateway_advance(struct gateway *g, const struct prompts *prompts)
{
    if (g->state == GATEWAY_IDLE ||
        (g->state == GATEWAY_FAILED && g->failure != SSH_REFUSED && clock_boot_us() >= g->retry_us))
        start(g, prompts);
    if (g->state == GATEWAY_CONNECTING && access(g->socket, F_OK) == 0)
        g->state = GATEWAY_OPEN;
}

void gateway_free(struct gateway *g)
{
    disconnect(g);
    text_list_free(&g->command);
    free(g->reason);
    free(g);
}

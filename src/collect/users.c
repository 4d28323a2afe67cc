#include "collect/users.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/io.h"
#include "parse/process.h"

enum { PASSWD_LIMIT_BYTES = 16 << 20, MOST_PER_QUESTION = 200, UID_LIMIT = 20000 };

void users_note(struct users *users, int64_t uid)
{
    VEC_EACH(seen, users->seen)
        if (*seen == uid)
            return;
    if (uid >= 0 && users->seen.count < UID_LIMIT)
        VEC_PUSH(users->seen, uid);
}

static void name_from(struct span passwd, const struct users *users, size_t from, size_t until,
                      fact_list *facts)
{
    for (size_t i = from; i < until; i++) {
        struct span name = parse_user_name(passwd, users->seen.items[i]);

        if (name.at)
            facts_set_user(facts, users->seen.items[i], name);
    }
}

static void start_getent(struct users *users, char **argv)
{
    posix_spawn_file_actions_t actions;
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    if (posix_spawnp(&users->getent, "getent", &actions, NULL, argv, environ) == 0) {
        users->answer_fd = ends[0];
        io_set_nonblocking(ends[0]);
    } else {
        users->getent = 0;
        close(ends[0]);
    }
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
}

static void ask_getent(struct users *users, const fact_list *facts)
{
    text_list argv = {0};

    text_list_add(&argv, "getent");
    text_list_add(&argv, "passwd");
    users->asked_from = users->asked_until;
    while (users->asked_until < users->seen.count && argv.count < MOST_PER_QUESTION) {
        int64_t uid = users->seen.items[users->asked_until++];

        if (!facts_user(facts, uid))
            VEC_PUSH(argv, mem_format("%" PRId64, uid));
    }
    VEC_PUSH(argv, NULL);
    if (argv.items[2])
        start_getent(users, argv.items);
    text_list_free(&argv);
}

static void end_getent(struct users *users)
{
    kill(users->getent, SIGKILL);
    waitpid(users->getent, NULL, 0);
    io_close(&users->answer_fd);
    buf_free(&users->answer);
    users->getent = 0;
}

void users_resolve(struct users *users, fact_list *facts)
{
    if (users->getent &&
        (io_read_all(users->answer_fd, PASSWD_LIMIT_BYTES, &users->answer) || errno != EAGAIN)) {
        name_from(buf_span(&users->answer), users, users->asked_from, users->asked_until, facts);
        end_getent(users);
    }
    if (users->in_file_until < users->seen.count) {
        struct buf passwd = {0};

        io_read_file(AT_FDCWD, "/etc/passwd", PASSWD_LIMIT_BYTES, &passwd);
        name_from(buf_span(&passwd), users, users->in_file_until, users->seen.count, facts);
        users->in_file_until = users->seen.count;
        buf_free(&passwd);
    }
    if (!users->getent && users->asked_until < users->seen.count)
        ask_getent(users, facts);
}

void users_close(struct users *users)
{
    if (users->getent)
        end_getent(users);
    VEC_FREE(users->seen);
}

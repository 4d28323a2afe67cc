#include "cli/command.h"
#include "cli/speech.h"
#include "hub/marks.h"

static int run(int argc, char **argv)
{
    static const struct option options[] = {HELP_OPTION, {0}};
    struct buf text = {0};
    struct err e;

    next_option(&mark_command, argc, argv, "+:h", options);
    for (int i = optind; i < argc; i++)
        buf_printf(&text, "%s%s", i > optind ? " " : "", argv[i]);
    if (text.len == 0 || text.len > MARK_LIMIT_BYTES)
        usage_error(&mark_command, "a mark needs a text, of up to %d bytes", MARK_LIMIT_BYTES);
    bool sent = marks_send(buf_text(&text), &e);

    buf_free(&text);
    return sent ? EXIT_DONE : fail(&e);
}

const struct command mark_command = {
    "mark", "start a named phase in the running recording",
    "Usage: lapwing mark TEXT\n\n"
    "For the command that `lapwing record` runs, on the same machine. A phase lasts until the "
    "next\nmark. The page shows phases above its charts, and SQL has them in the table marks.\n\n"
    "Examples:\n"
    "  lapwing record -- sh -c 'lapwing mark build; make; lapwing mark test; make test'\n",
    run};

#include "web/report.h"

#include "base/units.h"
#include "cli/showing.h"
#include "cli/speech.h"

enum { OPTION_FORCE = 0x100 };

static char *named_after(const char *recording)
{
    const char *name = basename(recording), *ending = strrchr(name, '.');
    size_t len = ending && strcmp(ending, ".lap") == 0 ? (size_t)(ending - name) : strlen(name);

    return mem_format("%.*s.html", (int)len, name);
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {SHOWING_OPTIONS,
                                            {"output", required_argument, NULL, 'o'},
                                            {"force", no_argument, NULL, OPTION_FORCE},
                                            HELP_OPTION,
                                            {0}};
    struct show show = {0};
    struct buf html = {0};
    const char *asked = NULL;
    bool force = false;
    struct err e;

    for (int option; (option = next_option(&report_command, argc, argv, ":ho:", options)) != -1;) {
        asked = option == 'o' ? optarg : asked;
        force |= option == OPTION_FORCE;
        show_take_option(&show, &report_command, option);
    }
    if (!show_open(&show, &report_command, argc, argv))
        return EXIT_FAILED;
    char *path = asked ? mem_text(asked) : named_after(show.showing.path);
    bool saved = report_write(&html, show.source.recording, &show.showing, &e) &&
                 save_file(path, buf_span(&html), force, &e);

    if (saved)
        err_format(&e, "wrote %s (%s)", path, human_bytes((double)html.len).text);
    if (!saved || strcmp(path, "-") != 0)
        say(e.text);
    free(path);
    buf_free(&html);
    show_close(&show);
    return saved ? EXIT_DONE : EXIT_FAILED;
}

const struct command report_command = {
    "report", "write the web page and its data as one HTML file",
    "Usage: lapwing report RECORDING [-o FILE.html] [OPTIONS]\n\n"
    "The file opens from disk, needs no network, and can be mailed. It has full detail around\n"
    "the findings, and the rest in coarser steps.\n\n"
    "  -o, --output FILE      where to write (the recording's name, with .html); - for stdout\n"
    "      --force            replace FILE even if it is not an earlier report\n" SHOWING_HELP
    "\nExamples:\n"
    "  lapwing report run.lap -o run.html\n"
    "  lapwing report run.lap --anonymize --from 03:00 --to 03:30 -o for-the-vendor.html\n",
    run};

#include <sys/stat.h>

#include "base/clock.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/speech.h"
#include "import/csv.h"
#include "query/times.h"

#define YEAR_2000_US (INT64_C(946684800) * SECOND)

enum { OPTION_NODE = 0x100, OPTION_FORCE, OPTION_START, OPTION_DATES, OPTION_DECIMAL };

struct import {
    struct csv_options csv;
    const char *path;
    bool replace;
};

/* 1 for the first of the two, 2 for the second. */
static int either_option(const char *name, const char *first, const char *second)
{
    if (strcmp(optarg, first) != 0 && strcmp(optarg, second) != 0)
        usage_error(&import_command, "%s takes %s or %s, not '%s'", name, first, second, optarg);
    return strcmp(optarg, first) == 0 ? 1 : 2;
}

static void take_option(struct import *im, int option)
{
    struct err e;

    im->csv.has_start |= option == OPTION_START;
    im->replace |= option == OPTION_FORCE;
    if ((option == 'o' || option == OPTION_NODE) && !*optarg)
        usage_error(&import_command, "%s needs a name", option == 'o' ? "-o" : "--node");
    if (option == 'o')
        im->path = optarg;
    else if (option == OPTION_NODE)
        im->csv.node = optarg;
    else if (option == 'i')
        im->csv.interval_us =
            duration_option(&import_command, "--interval", optarg, MILLISECOND, 24 * HOUR);
    else if (option == OPTION_DATES)
        im->csv.order = (enum date_order)either_option("--dates", "dmy", "mdy");
    else if (option == OPTION_DECIMAL)
        im->csv.mark = (enum decimal_mark)either_option("--decimal", "point", "comma");
    else if (option == OPTION_START &&
             !parse_time(optarg, YEAR_2000_US, YEAR_2000_US, &im->csv.start_us, &e))
        usage_error(&import_command, "--start: %s", e.text);
}

/* "logs/web1.csv.gz" is of the node web1. */
static char *node_named_by(const char *path)
{
    char *name = mem_text(strrchr(path, '/') ? strrchr(path, '/') + 1 : path), *dot;

    while ((dot = strrchr(name, '.')) && dot > name &&
           span_lists(span_of("csv tsv txt gz CSV"), ' ', dot + 1))
        *dot = '\0';
    return name;
}

static bool read_files(const struct import *im, char **paths, struct points *points,
                       struct csv_outcome *outcome, struct err *e)
{
    struct stat input, output;
    bool ok = true, exists = stat(im->path, &output) == 0;

    for (; ok && *paths; paths++) {
        struct csv_options options = im->csv;
        char *node = node_named_by(*paths);

        options.node = options.node ? options.node : node;
        if (exists && stat(*paths, &input) == 0 && input.st_ino == output.st_ino &&
            input.st_dev == output.st_dev)
            ok = err_set(e, "%s is both read and written; choose another name with -o", *paths);
        ok = ok && import_csv(*paths, &options, points, outcome, e);
        free(node);
    }
    return ok;
}

static void sum_up(const struct import *im, const struct points *points,
                   const struct csv_outcome *outcome)
{
    size_t series = 0;

    VEC_EACH(remark, outcome->remarks)
        say(*remark);
    VEC_EACH(node, points->nodes)
        series += (*node)->series.count;
    if (points->conflicts > 0)
        print_line(stderr,
                   "lapwing: %zu value%s gave way to a later one for the same series and time",
                   points->conflicts, plural(points->conflicts));
    if (points->rounded > 0)
        print_line(stderr, "lapwing: %zu value%s lost digits past the ninth decimal",
                   points->rounded, plural(points->rounded));
    print_line(stderr, "lapwing: read %zu row%s and skipped %zu; %s has %zu series of %zu node%s",
               outcome->rows, plural(outcome->rows), outcome->skipped, im->path, series,
               points->nodes.count, plural(points->nodes.count));
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {{"output", required_argument, NULL, 'o'},
                                            {"node", required_argument, NULL, OPTION_NODE},
                                            {"force", no_argument, NULL, OPTION_FORCE},
                                            {"interval", required_argument, NULL, 'i'},
                                            {"start", required_argument, NULL, OPTION_START},
                                            {"dates", required_argument, NULL, OPTION_DATES},
                                            {"decimal", required_argument, NULL, OPTION_DECIMAL},
                                            HELP_OPTION,
                                            {0}};
    struct import im = {.csv.start_us = YEAR_2000_US};
    struct csv_outcome outcome = {0};
    struct points points = {0};
    struct err e;

    for (int option; (option = next_option(&import_command, argc, argv, ":ho:i:", options)) != -1;)
        take_option(&im, option);
    if (optind == argc || !im.path)
        usage_error(&import_command, "import needs %s",
                    optind == argc ? "files to read" : "-o and the name of the recording");
    bool ok = read_files(&im, argv + optind, &points, &outcome, &e) &&
              points_store(&points, im.path, im.replace, &e);

    if (ok)
        sum_up(&im, &points, &outcome);
    text_list_free(&outcome.remarks);
    points_free(&points);
    return ok ? EXIT_DONE : fail(&e);
}

const struct command import_command = {
    "import", "make a recording from CSV files",
    "Usage: lapwing import FILE... -o RECORDING [OPTIONS]\n\n"
    "Reads CSV or TSV files with a time column; each other column becomes a series under its own\n"
    "name. Times without a zone are local.\n\n"
    "  -o, --output FILE      the recording\n"
    "      --force            replace it if it exists\n"
    "      --node NAME        for rows that name no node (the file's name)\n"
    "  -i, --interval TIME    how far apart the rows are, if there is no time column\n"
    "      --start TIME       when such a file begins (2000-01-01T00:00Z)\n"
    "      --dates dmy|mdy    how to read 03/04/2026, if no other date in the file tells\n"
    "      --decimal point|comma  the same for 1,234\n\n"
    "Examples:\n"
    "  lapwing import web1.csv web2.csv -o web.lap && lapwing why web.lap\n"
    "  lapwing import matrix.txt.gz --interval 1m --node db -o db.lap\n",
    run};

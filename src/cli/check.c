#include "base/clock.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/speech.h"
#include "store/verify.h"

static int run(int argc, char **argv)
{
    static const struct option options[] = {HELP_OPTION, {0}};
    struct err e;

    next_option(&check_command, argc, argv, ":h", options);
    if (argc - optind != 1)
        usage_error(&check_command, "check needs one recording to read");
    struct recording *r = recording_open(argv[optind], &e);

    if (!r)
        return fail(&e);
    struct verified verified = recording_verify(r);
    bool intact = r->damage.count == 0;

    VEC_EACH(damage, r->damage)
        print_line(stderr, "lapwing: %s is damaged: %s", r->path, *damage);
    if (r->unlisted_damage > 0)
        print_line(stderr, "lapwing: and in %zu more places", r->unlisted_damage);
    print_line(stdout, "%s: %s: %zu node%s, %zu block%s, %zu %ssample%s over %s%s", r->path,
               intact ? "ok" : "damaged", r->nodes.count, plural(r->nodes.count), verified.blocks,
               plural(verified.blocks), verified.samples, intact ? "" : "readable ",
               plural(verified.samples), human_seconds(seconds_of(r->end_us - r->start_us)).text,
               r->finished || !intact ? "" : "; it is still growing, or its recorder was cut off");
    recording_close(r);
    return intact ? EXIT_DONE : EXIT_FAILED;
}

const struct command check_command = {
    "check", "verify every checksum of a recording",
    "Usage: lapwing check RECORDING\n\n"
    "Verifies every checksum and decodes every block. It exits with 1 if anything is damaged, and\n"
    "says which node and time that costs; the rest stays readable.\n\n"
    "Example:\n"
    "  lapwing check run.lap\n",
    run};

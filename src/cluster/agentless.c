#include "cluster/agentless.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/escape.h"
#include "cluster/polled_processes.h"
#include "parse/mounts.h"
#include "parse/node.h"
#include "wire/sender.h"

#define UPTIME "/proc/uptime"
#define MOUNTS "/proc/self/mounts"

enum step { LOOK_AROUND, READ_NODE, READ_DETAILS, NAME_USERS };
enum { MOST_LOOKS = 12, SPACE_EVERY_POLLS = 10, MOUNT_LIMIT = 512 };

struct sized_mount {
    struct mount mount;
    struct mount_space space;
};

struct agentless {
    enum step step;
    int looks;
    bool opened;
    struct fetched files;
    struct node_reader node;
    struct polled_processes processes;
    VEC(struct sized_mount) mounts;
    struct editor editor;
    struct sender sender;
};

struct agentless *agentless_open(int64_t uid, int64_t page_bytes)
{
    struct agentless *a = NEW(struct agentless);
    fact_list *facts = &a->editor.facts;

    a->processes.page_bytes = page_bytes;
    sender_init(&a->sender);
    facts_set(facts, FACT_METHOD, "agentless");
    facts_set(facts, FACT_UID, "%" PRId64, uid);
    /* Arguments could not be masked before they left the node. */
    facts_set(facts, FACT_BLIND_PREFIX "agentless",
              "recorded without the agent, so there are no bursts under two seconds and no command "
              "lines");
    if (uid != 0)
        facts_set(facts, FACT_BLIND_PREFIX "privilege",
                  "other users' I/O is not recorded; recording as root adds it");
    return a;
}

static void forget_mounts(struct agentless *a)
{
    VEC_EACH(each, a->mounts)
        mount_free(&each->mount);
    VEC_FREE(a->mounts);
}

void agentless_close(struct agentless *a)
{
    if (!a)
        return;
    forget_mounts(a);
    node_close(&a->node);
    fetched_free(&a->files);
    polled_processes_free(&a->processes);
    editor_free(&a->editor);
    sender_free(&a->sender);
    free(a);
}

static void begin_step(struct agentless *a, enum step step, struct buf *script)
{
    a->step = step;
    buf_add_text(script, "{ :; ");
}

static void end_step(struct buf *script)
{
    buf_add_text(script, "} 2>/dev/null </dev/null; echo \"@$m done\"\n");
}

void agentless_ping(struct buf *script)
{
    buf_add_text(script, "read up idle <" UPTIME "; echo \"@$m time $up\"\n");
}

/* Which files matter depends on what others say, so the parsers are run on trial, over a few
 * rounds, until they ask for nothing that has not been tried. */
static bool knows_its_files(struct agentless *a)
{
    struct editor scratch = {0};
    struct node_reader node;

    editor_begin(&scratch, BATCH_SAMPLE, 1);
    node_open(&node, fetched_source(&a->files), &scratch);
    node_sample(&node, &scratch);
    bool known = !a->files.wanted_more || ++a->looks >= MOST_LOOKS;

    node_close(&node);
    if (known) {
        node_open(&a->node, fetched_source(&a->files), &a->editor);
        /* From now on only what a sample reads is fetched, the clock first. */
        text_list_free(&a->files.wanted);
        files_get(&a->node.files, UPTIME);
        files_get(&a->node.files, MOUNTS);
        node = a->node;
        node_sample(&node, &scratch);
    }
    editor_free(&scratch);
    return known;
}

void agentless_begin_poll(struct agentless *a, struct buf *script)
{
    a->opened = a->opened || knows_its_files(a);
    begin_step(a, a->opened ? READ_NODE : LOOK_AROUND, script);
    fetched_command(&a->files, script);
    buf_add_text(script, a->opened ? POLLED_STAT_FILES "; " : "; ");
    end_step(script);
}

/* Only local file systems: sh has no way to walk away from a df that hangs. */
static void ask_space(struct agentless *a, struct buf *script)
{
    struct span mounts = fetched_get(&a->files, MOUNTS);
    struct mount mount;

    forget_mounts(a);
    buf_add_text(script, "df -Pk /");
    while (parse_next_mount(&mounts, &mount)) {
        if (mount_is_remote(&mount) || a->mounts.count >= MOUNT_LIMIT) {
            mount_free(&mount);
            continue;
        }
        buf_add_byte(script, ' ');
        escape_for_shell(script, span_of(mount.point));
        VEC_PUSH(a->mounts, (struct sized_mount){mount, {-1, -1, -1, -1, -1}});
    }
    buf_add_text(script, "; ");
}

static void take_space(struct agentless *a, struct span output)
{
    struct span line, word;
    int64_t kib[3]; /* size, used, available */

    while (span_split(&output, '\n', &line) && !span_starts(line, "==> ")) {
        if (!span_word(&line, &word) || span_integers(&line, kib, 3) != 3 ||
            !span_word(&line, &word))
            continue;
        for (int i = 0; i < 3; i++)
            kib[i] = CLAMP(kib[i], 0, INT64_MAX / 1024);
        for (size_t i = a->mounts.count; i-- > 0;) { /* the last on a point hides the others */
            if (span_is(span_trim(line), a->mounts.items[i].mount.point)) {
                a->mounts.items[i].space = (struct mount_space){
                    kib[0] * 1024, (kib[0] - kib[1]) * 1024, kib[2] * 1024, -1, -1};
                break;
            }
        }
    }
}

static bool take_node(struct agentless *a, struct span output, struct buf *script)
{
    int64_t uptime_us;

    fetched_take(&a->files, output);
    struct span uptime = fetched_get(&a->files, UPTIME);

    if (!span_decimal(&uptime, 6, &uptime_us) || uptime_us < 0 || uptime_us > TIME_LIMIT_US)
        return false;
    /* The kernel cuts its uptime to 10 ms, so the middle of that step is the best guess. */
    editor_begin(&a->editor, BATCH_SAMPLE, uptime_us + 5 * MILLISECOND);
    node_sample(&a->node, &a->editor);
    begin_step(a, READ_DETAILS, script);
    if (a->processes.polls % SPACE_EVERY_POLLS == 0)
        ask_space(a, script);
    polled_processes_list(&a->processes, output, a->editor.state.interval_start_us, script);
    end_step(script);
    return true;
}

static void take_details(struct agentless *a, struct span output, struct buf *script)
{
    take_space(a, output);
    VEC_EACH(each, a->mounts)
        edit_mount(&a->editor, &each->mount, &each->space);
    polled_processes_edit(&a->processes, output, &a->editor);
    if (a->processes.uids_asked < a->processes.uids.count) {
        begin_step(a, NAME_USERS, script);
        polled_processes_ask_users(&a->processes, script);
        end_step(script);
    }
}

bool agentless_take(struct agentless *a, struct span output, struct buf *script, struct buf *frame)
{
    if (a->step == LOOK_AROUND) {
        fetched_take(&a->files, output);
        agentless_begin_poll(a, script);
    } else if (a->step == READ_NODE) {
        return take_node(a, output, script);
    } else if (a->step == READ_DETAILS) {
        take_details(a, output, script);
    } else {
        polled_processes_name_users(&a->processes, output, &a->editor.facts);
    }
    if (script->len == 0) {
        sender_add(&a->sender, &a->editor);
        sender_flush(&a->sender, &a->editor, frame);
    }
    return true;
}

#include "diagnose/naming.h"

#include <math.h>

#include "base/units.h"
#include "diagnose/kinship.h"

static char *text_or_null(const char *text)
{
    return text && *text ? mem_text(text) : NULL;
}

struct party party_of(const struct recorded_node *node, const struct member *m)
{
    if (m->version->pid == EXITED_CHILDREN_PID && m->parent)
        m = m->parent;
    const struct version *v = m->version;
    struct span script = member_script(m);
    const char *cgroup = version_text(v, PT_CGROUP);

    return (struct party){.command = mem_text(version_text(v, PT_COMMAND)),
                          .user = text_or_null(node_user_name(node, v->uid)),
                          .cgroup = text_or_null(strlen(cgroup) > 1 ? cgroup : NULL),
                          .job = text_or_null(version_text(v, PT_JOB)),
                          .vm = text_or_null(version_guest_name(v)),
                          .script = script.len ? mem_text_n(script.at, script.len) : NULL,
                          .node = node,
                          .pid = v->pid == EXITED_CHILDREN_PID ? v->ppid : v->pid,
                          .ppid = v->ppid,
                          .rank = version_rank(v),
                          .uid = v->uid,
                          .program = m->program,
                          .processes = 1,
                          .wrapped = m->wrapped,
                          .ours = m->ours};
}

void finding_blame(struct finding *f, struct share culprit)
{
    if (!culprit.leader)
        return;
    party_free(&f->culprit);
    f->culprit = party_of(f->node, culprit.leader);
    f->culprit.processes = culprit.processes;
}

void finding_add_loss(struct finding *f, const struct member *victim, double lost_us)
{
    struct party party = party_of(f->node, victim);

    party.lost_seconds = round(lost_us / 1e3) / 1e3;
    finding_add_victim(f, &party);
    party_free(&party);
}

void finding_add_losses(struct finding *f, const struct ledger *lost_us,
                        const struct member *culprit, double least_us)
{
    account_list list = ledger_sorted(lost_us);

    VEC_EACH(each, list) {
        const struct member *m = (*each)->member;

        if ((*each)->amount < least_us || member_is_bystander(m) ||
            (culprit && members_work_together(m, culprit)))
            continue;
        finding_add_loss(f, m, (*each)->amount);
        f->severity = MAX(f->severity, SEVERITY_WARNING);
    }
    VEC_FREE(list);
}

void finding_say_who_waited(struct finding *f)
{
    double seconds = 0;
    size_t count = 0;

    VEC_EACH(victim, f->victims) {
        if (victim->program == f->victims.items[0].program) {
            seconds += victim->lost_seconds;
            count++;
        }
    }
    if (count > 0)
        finding_say(f, "; %s%s waited %s", f->victims.items[0].vm ? "guest " : "",
                    f->victims.items[0].vm ? f->victims.items[0].vm : f->victims.items[0].command,
                    human_seconds(seconds).text);
    if (count > 1)
        finding_say(f, " over %zu processes", count);
    finding_say(f, ".");
}

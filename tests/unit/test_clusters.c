/* Findings that take several nodes, or hardware that the drills do not have. */
#include "verdict.h"

#define EXPORT "filer:/home"

static void edit_nfs(struct editor *ed, int64_t calls, int64_t call_ms, int64_t written)
{
    struct span parts[] = {span_of("requests"), span_of(EXPORT), span_of("10.0.0.9"),
                           span_of("tcp"), span_of("WRITE")};

    edit_labelled(ed, M_NFS_COUNT, parts, 5, calls);
    parts[0] = span_of("request");
    edit_labelled(ed, M_NFS_TIME, parts, 5, call_ms);
    parts[0] = span_of("total_write");
    edit_labelled(ed, M_NFS_BYTES, parts, 4, written);
    parts[4] = span_of("/home");
    edit_labelled(ed, M_NFS_MOUNT, parts + 1, 4, 1);
}

static void waits_for_the_filer(struct editor *ed, struct process **processes, int second)
{
    edit_nfs(ed, second, INT64_C(900) * second, 0);
    edit_field(ed, processes[0], PF_BLOCKED_US, second * SECOND, true);
    edit_field(ed, processes[0], PF_WAIT_CHANNEL,
               facts_set_channel(&ed->facts, span_of("rpc_wait_bit_killable")), true);
}

static void floods_the_filer(struct editor *ed, struct process **processes, int second)
{
    edit_nfs(ed, INT64_C(3000) * second, INT64_C(3000) * second, (INT64_C(200) << 20) * second);
    edit_field(ed, processes[1], PF_WRITE_BYTES, (INT64_C(200) << 20) * second, true);
}

TEST(a_process_stuck_on_nfs_leads_to_the_mount_and_to_the_job_that_floods_it)
{
    const struct simulated_node login = {"login", 12, 4, {{"vim"}}, .script = waits_for_the_filer};
    struct verdict v = judge((struct simulated_node[]){
        login,
        {"n7", 12, 4, {{"solver", 2}, {"dumper", 0.3, .job = "81"}}, .script = floods_the_filer},
        {0}});
    struct finding *f = expect(&v, 0, "stuck", SEVERITY_WARNING, "dumper");

    assert_says(f, "on /home (" EXPORT ")");
    assert_string_equal(f->node->name, "login");
    assert_string_equal(f->culprit.node->name, "n7");
    assert_string_equal(f->culprit.job, "81");
    assert_string_equal(f->victims.items[0].command, "vim");
    dismiss(&v);
    v = judge((struct simulated_node[]){login, {0}});
    expect(&v, 0, "stuck", SEVERITY_WARNING, "nobody");
    dismiss(&v);
}

static void is_stolen_from(struct editor *ed, struct process **processes, int second)
{
    (void)processes;
    edit_labelled(ed, M_CPU, (struct span[]){span_of("0"), span_of("steal")}, 2,
                  INT64_C(50) * MAX(second - 10, 0));
}

TEST(steal_leads_to_the_other_guest_and_the_process_inside_it)
{
    const struct simulated_node web = {"web", 50, 1, {{"nginx", 0.5}}, .script = is_stolen_from};
    struct verdict v = judge((struct simulated_node[]){
        web,
        {"host",
         50,
         2,
         {{"qemu", 1, .guest = " web"}, {"qemu", 3, .from_ms = 10000, .guest = " batch"}}},
        {"batch", 50, 4, {{"cron", 0.1}, {"miner", 3, .from_ms = 10000}}},
        {0}});
    struct finding *f = expect(&v, 0, "noisy-neighbour", SEVERITY_WARNING, "miner");

    assert_string_equal(f->node->name, "web");
    assert_string_equal(f->culprit.vm, "batch");
    assert_string_equal(f->victims.items[0].command, "nginx");
    assert_int_equal(count_of(&v, "noisy-neighbour") + count_of(&v, "oversubscribed"), 1);
    dismiss(&v);
    v = judge((struct simulated_node[]){web, {0}});
    assert_says(expect(&v, 0, "noisy-neighbour", SEVERITY_WARNING, "nobody"), "the host took away");
    dismiss(&v);
}

static void holds_cores(struct editor *ed, struct process **processes, int second)
{
    (void)processes, (void)second;
    facts_set(&ed->facts, FACT_JOB_CORES_PREFIX "7", "16");
}

static void holds_a_gpu_out_of_sight(struct editor *ed, struct process **processes, int second)
{
    holds_cores(ed, processes, second);
    facts_set(&ed->facts, FACT_JOB_GPUS_PREFIX "7", "0");
}

static void edit_gpu(struct editor *ed, struct process **processes, int percent)
{
    holds_a_gpu_out_of_sight(ed, processes, 0);
    edit_labelled(ed, M_GPU_USE, (struct span[]){span_of("0"), span_of("GPU-a"), span_of("H100")},
                  3, percent);
    edit_field(ed, processes[0], PF_GPU_PERCENT, percent, true);
    edit_field(ed, processes[0], PF_GPU_MEMORY_MIB, 900, true);
}

static void works_on_its_gpu(struct editor *ed, struct process **processes, int second)
{
    edit_gpu(ed, processes, 80 + second % 5);
}

static void rests_on_its_gpu(struct editor *ed, struct process **processes, int second)
{
    edit_gpu(ed, processes, 0 * second);
}

TEST(a_job_is_idle_only_if_no_gpu_can_be_at_work_for_it)
{
    const struct {
        simulation_script *script;
        const char *words;
    } cases[] = {{holds_cores, "held 16 cores and used 0.3"},
                 {rests_on_its_gpu, "held 1 GPU and used 0.0"},
                 {holds_a_gpu_out_of_sight, NULL},
                 {works_on_its_gpu, NULL}};

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct verdict v = judge((struct simulated_node[]){
            {"n1", 320, 16, {{"train", 0.3, .job = "7"}}, .script = cases[i].script}, {0}});

        assert_int_equal(v.d.findings.count, cases[i].words != NULL);
        if (cases[i].words)
            assert_says(expect(&v, 0, "idle-allocation", SEVERITY_WARNING, "train"),
                        cases[i].words);
        dismiss(&v);
    }
}

static void polls(struct editor *ed, struct process **processes, int second)
{
    edit_field(ed, processes[0], PF_SYSTEM_MS, INT64_C(450) * second, true);
}

TEST(among_ranks_that_all_spin_the_straggler_is_the_one_that_computes_or_is_held_up)
{
    struct verdict v =
        judge((struct simulated_node[]){{"n1", 20, 1, {{"app", 1, .rank = "0"}}, .script = polls},
                                        {"n2", 20, 1, {{"app", 1, .rank = "1"}}},
                                        {"n3", 20, 1, {{"app", 1, .rank = "2"}}, .script = polls},
                                        {0}});

    assert_int_equal(expect(&v, 0, "straggler", SEVERITY_WARNING, "app")->culprit.rank, 1);
    dismiss(&v);
    v = judge((struct simulated_node[]){
        {"n1", 20, 1, {{"app", 1, .rank = "0"}}},
        {"n2", 20, 1, {{"app", 1, .rank = "1"}}},
        {"n3", 20, 1, {{"app", 1, .rank = "2"}, {"updatedb", 0.4, .from_ms = 6000}}},
        {0}});
    assert_int_equal(expect(&v, 0, "straggler", SEVERITY_WARNING, "updatedb")->straggler.rank, 2);
    assert_int_equal(count_of(&v, "noisy-neighbour"), 0);
    assert_contains(VEC_LAST(v.d.blind_spots), "ranks that wait may spin");
    dismiss(&v);
    v = judge((struct simulated_node[]){
        {"n1", 20, 1, {{"lapwing-agent", 1, .job = "7"}}},
        {"n2", 20, 1, {{"lapwing-agent", 1, .job = "7"}}},
        {"n3", 20, 1, {{"lapwing-agent", 1, .job = "7"}, {"updatedb", 0.4, .from_ms = 6000}}},
        {0}});
    assert_int_equal(count_of(&v, "straggler"), 0);
    dismiss(&v);
}

TEST(nodes_are_held_against_those_of_their_own_kind)
{
    struct simulated_node nodes[] = {{"head", 5, 10, {{"slurmctld", 0.3}}},
                                     {"c1", 5, 10, {{"solver", 9}}},
                                     {"c2", 5, 10, {{"solver", 9}}},
                                     {"c3", 5, 10, {{"solver", 8.8}}},
                                     {"s1", 5, 10, {{"store", 1, .rss_mib = 4000}}},
                                     {"s2", 5, 10, {{"store", 1, .rss_mib = 4000}}},
                                     {"s3", 5, 10, {{"store", 1, .rss_mib = 4000}}},
                                     {0}};
    struct verdict v = judge(nodes);

    assert_int_equal(count_of(&v, "outlier"), 0);
    dismiss(&v);
    nodes[5].processes[1] = (struct simulated_process){"gzip", 6};
    v = judge(nodes);
    assert_string_equal(expect(&v, 0, "outlier", SEVERITY_INFO, "gzip")->node->name, "s2");
    assert_int_equal(count_of(&v, "outlier"), 1);
    dismiss(&v);
}

RUN_TESTS(CASE(a_process_stuck_on_nfs_leads_to_the_mount_and_to_the_job_that_floods_it),
          CASE(steal_leads_to_the_other_guest_and_the_process_inside_it),
          CASE(a_job_is_idle_only_if_no_gpu_can_be_at_work_for_it),
          CASE(among_ranks_that_all_spin_the_straggler_is_the_one_that_computes_or_is_held_up),
          CASE(nodes_are_held_against_those_of_their_own_kind))

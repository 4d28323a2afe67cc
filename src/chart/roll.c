#include "chart/roll.h"

#include "store/parallel.h"

enum { FEWEST_FOR_A_NODE = 10 };

struct call {
    struct recording *recording;
    const struct roll_request *request;
    roll nodes;
};

static uint64_t id_of(void *context, const struct moment *m, const struct version *v)
{
    const struct roll_request *request = ((const struct call *)context)->request;
    int64_t id = moment_process_id(m, v);

    if (request->only_pid && v->pid != request->only_pid)
        return 0;
    return !request->only_id || id == request->only_id ? (uint64_t)id : 0;
}

static bool has_words(const struct recorded_node *node, const struct version *v, const char *words)
{
    const char *user = node_user_name(node, v->uid);
    char *text = mem_format("%s %d %s %s %s %s", node->name, v->pid, user ? user : "",
                            version_text(v, PT_COMMAND), version_text(v, PT_CMDLINE),
                            version_text(v, PT_JOB));
    bool has_all = true;

    for (struct span rest = span_of(words), word; has_all && span_word(&rest, &word);) {
        char *sought = mem_text_n(word.at, word.len);

        has_all = strcasestr(text, sought) != NULL;
        free(sought);
    }
    free(text);
    return has_all;
}

struct ranked {
    double weight;
    struct trace *trace;
};

static int heaviest_first(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;

    return FIRST_ORDER(COMPARE(b->weight, a->weight), COMPARE(a->trace->key, b->trace->key));
}

static void leave_out(struct node_roll *node, struct trace *trace)
{
    node->left_out++;
    node->rest.known |= trace->known;
    for (int i = 0; i < TRACK_COUNT; i++)
        VEC_EACH(stretch, trace->tracks[i])
            VEC_PUSH(node->rest.tracks[i], *stretch);
    trace_free(trace);
}

static void call_node(void *context, size_t item, size_t worker)
{
    struct call *call = context;
    const struct roll_request *request = call->request;
    struct node_roll *node = &call->nodes.items[item];
    size_t most = MAX(request->most / call->nodes.count, FEWEST_FOR_A_NODE);
    VEC(struct ranked) ranks = {0};

    (void)worker;
    node->traces =
        traces_of(call->recording, node->node,
                  &(struct tracing){request->grid, request->filter, ALL_TRACKS, id_of, call});
    VEC_EACH(each, node->traces.all) {
        struct trace *t = *each;

        if (t->start_us >= grid_end_us(request->grid) ||
            (t->end_us && t->end_us < request->grid->start_us &&
             t->tracks[USE_CPU_US].count == 0) ||
            (request->words && !has_words(node->node, t->version, request->words)))
            trace_free(t);
        else
            VEC_PUSH(ranks,
                     (struct ranked){track_sum(&t->tracks[USE_CPU_US]) / 1e6 +
                                         track_sum(&t->tracks[TRACK_MEMORY]) / BYTES_LIKE_A_CORE,
                                     t});
    }
    VEC_SORT(ranks, heaviest_first);
    node->traces.all.count = 0;
    VEC_EACH(rank, ranks) {
        if (node->traces.all.count < most)
            VEC_PUSH(node->traces.all, rank->trace);
        else
            leave_out(node, rank->trace);
    }
    VEC_FREE(ranks);
}

roll roll_call(struct recording *r, const struct roll_request *request)
{
    struct call call = {r, request, {0}};

    VEC_EACH(node, r->nodes)
        if (filter_wants_node(&request->filter, *node))
            VEC_PUSH(call.nodes, (struct node_roll){.node = *node});
    in_parallel(r, call.nodes.count, call_node, &call);
    return call.nodes;
}

void roll_free(roll *nodes)
{
    VEC_EACH(node, *nodes) {
        traces_free(&node->traces);
        for (int i = 0; i < TRACK_COUNT; i++)
            VEC_FREE(node->rest.tracks[i]);
    }
    VEC_FREE(*nodes);
}

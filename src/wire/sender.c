#include "wire/sender.h"

#include "base/io.h"

void sender_init(struct sender *s)
{
    *s = (struct sender){.header.run = io_random(), .wants_key = true};
}

/* A base is not a measurement, so an empty sample at the same moment follows it. */
static void add_key(struct sender *s, struct editor *ed)
{
    struct batch batch = {0};

    encoder_reset(&s->batches);
    batch_free(&ed->batch); /* the first batch is as large as the base, and never needed again */
    state_to_base(&ed->state, &batch);
    encoder_add(&s->batches, &batch);
    batch_reset(&batch, BATCH_SAMPLE, batch.time_us);
    encoder_add(&s->batches, &batch);
    batch_free(&batch);
    s->header.boot = hash_text(facts_get(&ed->facts, FACT_BOOT_ID), 0);
    s->header.key = true;
    s->wants_key = false;
}

void sender_add(struct sender *s, struct editor *ed)
{
    editor_finish(ed);
    if (!s->wants_key)
        encoder_add(&s->batches, &ed->batch);
    else if (ed->batch.kind == BATCH_SAMPLE)
        add_key(s, ed);
}

static void next_frame(struct sender *s)
{
    if (s->header.key)
        encoder_free(&s->batches);
    encoder_reset(&s->batches);
    s->header.sequence++;
    s->header.key = false;
}

void sender_flush(struct sender *s, struct editor *ed, struct buf *out)
{
    if (encoder_size(&s->batches) == 0)
        return;
    frame_put_data(out, &s->header, &ed->facts, encoder_bytes(&s->batches));
    next_frame(s);
}

void sender_drop(struct sender *s)
{
    next_frame(s);
    s->wants_key = true;
}

void sender_free(struct sender *s)
{
    encoder_free(&s->batches);
}

/* Packs one agent run's batches into numbered data frames. */
#pragma once

#include "model/codec.h"
#include "model/editor.h"
#include "wire/frame.h"

struct sender {
    struct data_header header;
    struct encoder batches;
    bool wants_key; /* set it to have the next sample go out whole */
};

void sender_init(struct sender *s);
/* Finishes the editor's batch and keeps it for the next frame. */
void sender_add(struct sender *s, struct editor *ed);
/* Appends a frame of the batches kept so far, if there are any. */
void sender_flush(struct sender *s, struct editor *ed, struct buf *out);
/* Throws those batches away instead; nothing more is kept until a key frame. */
void sender_drop(struct sender *s);
void sender_free(struct sender *s);

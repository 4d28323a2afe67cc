#include "store/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/map.h"
#include "store/place.h"
#include "store/retention.h"

/* While nothing can be written, this much is kept for when there is room again. */
#define WAITING_LIMIT_BYTES ((size_t)64 << 20)

enum statement { INSERT_NOTE, INSERT_CHUNK, INSERT_TAIL, DELETE_TAIL, STATEMENT_COUNT };

struct waiting_chunk {
    struct chunk chunk;
    struct buf data;
};

struct open_block {
    int64_t base_id, summary_id, outline_id;
    VEC(int64_t) stored_tails;
};

struct file {
    char *path;
    sqlite3 *db;
    sqlite3_stmt *statements[STATEMENT_COUNT];
    struct place place;
    struct retention retention;
    const char *warning;
    bool noted_trim, warned_of_size;
    int64_t stored_notes, last_chunk_id;
    VEC(struct note) notes;
    VEC(struct waiting_chunk) chunks;
    VEC(int64_t) stale_tails;
    size_t waiting_bytes;
    struct map open_blocks;
    text_list texts; /* that the waiting notes point to */
};

static bool explain(const struct file *f, struct err *e)
{
    int latest = errno, code = sqlite3_errcode(f->db), cause = sqlite3_system_errno(f->db);

    if (sqlite3_extended_errcode(f->db) == SQLITE_READONLY_DBMOVED)
        return err_set(e, "cannot write %s: it was moved or deleted; moving it back resumes it",
                       f->path);
    /* SQLite does not keep the cause of a failure within COMMIT, least of all the journal's. */
    if (latest == EDQUOT || latest == EFBIG)
        cause = latest;
    else if (!cause)
        sqlite3_file_control(f->db, "main", SQLITE_FCNTL_LAST_ERRNO, &cause);
    if (code == SQLITE_FULL)
        cause = ENOSPC;
    else if (code != SQLITE_IOERR && code != SQLITE_CANTOPEN)
        cause = 0;
    return err_set(e, "cannot write %s: %s", f->path,
                   cause ? place_explain(cause) : sqlite3_errmsg(f->db));
}

static bool set_up(struct file *f, struct err *e)
{
    static const char *const sql[STATEMENT_COUNT] = {
        "INSERT INTO notes VALUES (?,?,?,?,?,?,?,?,?,?)",
        "INSERT INTO chunks VALUES (?,?,?,?,?,?,?,?,?,?,?)",
        "INSERT INTO tails VALUES (?,?,?,?,?,?,?,?,?,?,?)", "DELETE FROM tails WHERE id = ?"};
    /* The rollback journal, because WAL is unsafe on shared file systems and a copied main file
     * can be empty. The first transaction is not synced: there is nothing to lose yet. */
    /* With the usual 4 KiB pages, a twentieth of a ten-minute recording is unused space. */
    char *script = mem_format(
        "PRAGMA page_size = 1024; PRAGMA auto_vacuum = FULL; PRAGMA secure_delete = OFF;"
        "PRAGMA synchronous = OFF; PRAGMA cache_spill = OFF; BEGIN;"
        "PRAGMA application_id = %d; PRAGMA user_version = %d; %s COMMIT;"
        "PRAGMA synchronous = %s",
        FORMAT_APPLICATION_ID, FORMAT_VERSION, rows_schema, f->place.shared ? "OFF" : "NORMAL");
    bool ok = place_open(&f->place, f->path, SQLITE_OPEN_READWRITE, &f->db) == SQLITE_OK &&
              sqlite3_busy_timeout(f->db, 5000) == SQLITE_OK &&
              sqlite3_exec(f->db, script, NULL, NULL, NULL) == SQLITE_OK;

    free(script);
    for (int i = 0; ok && i < STATEMENT_COUNT; i++)
        ok = sqlite3_prepare_v2(f->db, sql[i], -1, &f->statements[i], NULL) == SQLITE_OK;
    return ok || explain(f, e);
}

struct file *file_create(const char *path, const struct file_options *options, struct err *e)
{
    struct place place;

    if (!place_create(path, options->replace, &place, e))
        return NULL;
    struct file *f = NEW(struct file);

    f->path = mem_text(path);
    f->place = place;
    f->retention.max_bytes = options->max_bytes;
    if (!place.has_locks)
        f->warning = "its file system has no locks, so do not read it until recording ends";
    if (set_up(f, e))
        return f;
    file_close(f);
    unlink(path);
    errno = EIO;
    return NULL;
}

const char *file_take_warning(struct file *f)
{
    const char *warning = f->warning;

    f->warning = NULL;
    return warning;
}

static const char *keep_text(struct file *f, const char *text)
{
    text_list_add(&f->texts, text ? text : "");
    return VEC_LAST(f->texts);
}

void file_add_note(struct file *f, const struct note *note)
{
    struct note copy = *note;

    copy.node = keep_text(f, note->node);
    copy.name = keep_text(f, note->name);
    copy.text = keep_text(f, note->text);
    VEC_PUSH(f->notes, copy);
}

static void forget_waiting(struct file *f, int64_t block, bool only_tails)
{
    size_t kept = 0;

    VEC_EACH(each, f->chunks) {
        if (each->chunk.block == block && (!only_tails || each->chunk.kind == CHUNK_TAIL)) {
            f->waiting_bytes -= each->data.len;
            buf_free(&each->data);
        } else {
            f->chunks.items[kept++] = *each;
        }
    }
    f->chunks.count = kept;
}

static void free_open_block(void *value)
{
    struct open_block *block = value;

    VEC_FREE(block->stored_tails);
    free(block);
}

void file_add_chunk(struct file *f, const struct chunk *chunk, struct buf *data)
{
    struct open_block *block = map_obtain(&f->open_blocks, (uint64_t)chunk->block, sizeof(*block));
    struct waiting_chunk waiting = {*chunk, *data};

    *data = (struct buf){0};
    waiting.chunk.id = ++f->last_chunk_id;
    waiting.data.capacity = waiting.data.len + 1;
    waiting.data.data = mem_resize(waiting.data.data, waiting.data.capacity, 1);
    f->waiting_bytes += waiting.data.len;
    VEC_PUSH(f->chunks, waiting);
    if (chunk->kind == CHUNK_BASE)
        block->base_id = waiting.chunk.id;
    if (chunk->kind == CHUNK_SUMMARY)
        block->summary_id = waiting.chunk.id;
    if (chunk->kind == CHUNK_OUTLINE)
        block->outline_id = waiting.chunk.id;
    if (chunk->kind != CHUNK_DETAIL)
        return;
    retention_add(&f->retention,
                  &(struct sealed_block){block->base_id, block->summary_id, block->outline_id,
                                         waiting.chunk.id, waiting.data.len});
    forget_waiting(f, chunk->block, true);
    VEC_EACH(id, block->stored_tails)
        VEC_PUSH(f->stale_tails, *id);
    free_open_block(map_remove(&f->open_blocks, (uint64_t)chunk->block));
}

static bool run(sqlite3_stmt *statement)
{
    sqlite3_step(statement);
    return sqlite3_reset(statement) == SQLITE_OK;
}

static bool write_rows(struct file *f)
{
    int64_t note_id = f->stored_notes;
    bool ok = true;

    VEC_EACH(id, f->stale_tails)
        ok = ok && sqlite3_bind_int64(f->statements[DELETE_TAIL], 1, *id) == SQLITE_OK &&
             run(f->statements[DELETE_TAIL]);
    for (size_t i = 0; ok && i < f->notes.count; i++) {
        note_bind(f->statements[INSERT_NOTE], ++note_id, &f->notes.items[i]);
        ok = run(f->statements[INSERT_NOTE]);
    }
    for (size_t i = 0; ok && i < f->chunks.count; i++) {
        const struct waiting_chunk *w = &f->chunks.items[i];
        sqlite3_stmt *insert =
            f->statements[w->chunk.kind == CHUNK_TAIL ? INSERT_TAIL : INSERT_CHUNK];

        chunk_bind(insert, &w->chunk, buf_span(&w->data));
        ok = run(insert);
    }
    return ok;
}

static void clear_waiting(struct file *f)
{
    VEC_EACH(each, f->chunks) {
        struct open_block *block = map_get(&f->open_blocks, (uint64_t)each->chunk.block);

        if (block && each->chunk.kind == CHUNK_TAIL)
            VEC_PUSH(block->stored_tails, each->chunk.id);
        buf_free(&each->data);
    }
    f->stored_notes += (int64_t)f->notes.count;
    f->notes.count = f->chunks.count = f->stale_tails.count = f->waiting_bytes = 0;
    text_list_free(&f->texts);
}

/* Only sealed blocks go, and whole: a block with a hole in it could not be read. */
static void bound_waiting(struct file *f)
{
    for (size_t i = 0; f->waiting_bytes > WAITING_LIMIT_BYTES && i < f->chunks.count;) {
        const struct chunk *chunk = &f->chunks.items[i].chunk;

        if (chunk->kind == CHUNK_BASE && !map_get(&f->open_blocks, (uint64_t)chunk->block))
            forget_waiting(f, chunk->block, false);
        else
            i++;
    }
}

static void note_retention(struct file *f, const struct retention *after)
{
    f->retention = *after;
    if (after->first_with_detail > 0 && !f->noted_trim) {
        file_add_note(f, &(struct note){.kind = NOTE_ABOUT, .name = ABOUT_TRIMMED, .value = 1});
        f->noted_trim = true;
        f->warning = "it has reached --max-size, so its oldest detail is being dropped";
    }
    if (after->cannot_fit && !f->warned_of_size) {
        f->warned_of_size = true;
        f->warning = "it is over --max-size, which is too small for the present state of its nodes";
    }
}

enum commit_result file_commit(struct file *f, int64_t patience_us, struct err *e)
{
    struct retention after = f->retention;

    if (f->notes.count + f->chunks.count == 0)
        return COMMIT_DONE;
    sqlite3_busy_timeout(f->db, (int)(patience_us / MILLISECOND));
    if (sqlite3_exec(f->db, "BEGIN IMMEDIATE", NULL, NULL, NULL) == SQLITE_OK && write_rows(f) &&
        retention_enforce(&after, f->db) &&
        sqlite3_exec(f->db, "COMMIT", NULL, NULL, NULL) == SQLITE_OK) {
        clear_waiting(f);
        note_retention(f, &after);
        return COMMIT_DONE;
    }
    bool busy = sqlite3_errcode(f->db) == SQLITE_BUSY;

    explain(f, e);
    sqlite3_exec(f->db, "ROLLBACK", NULL, NULL, NULL);
    bound_waiting(f);
    return busy ? COMMIT_BUSY : COMMIT_FAILED;
}

void file_close(struct file *f)
{
    for (int i = 0; i < STATEMENT_COUNT; i++)
        sqlite3_finalize(f->statements[i]);
    sqlite3_close(f->db);
    if (f->place.shared) {
        int fd = open(f->path, O_WRONLY | O_CLOEXEC);

        if (fd >= 0)
            fsync(fd);
        io_close(&fd);
    }
    clear_waiting(f);
    VEC_FREE(f->notes);
    VEC_FREE(f->chunks);
    VEC_FREE(f->stale_tails);
    VEC_FREE(f->retention.blocks);
    map_free(&f->open_blocks, free_open_block);
    free(f->path);
    free(f);
}

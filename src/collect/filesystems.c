#include "collect/filesystems.h"

#include <pthread.h>
#include <sys/statvfs.h>

#include "base/clock.h"
#include "collect/errand.h"
#include "parse/mounts.h"

#define LOCAL_PERIOD_US (5 * SECOND)
#define REMOTE_PERIOD_US MINUTE /* a thousand nodes must not weigh on one server */
#define HUNG_AFTER_US (10 * SECOND)

enum { MOUNT_LIMIT = 512 };

struct watched {
    struct mount mount;
    bool mounted, known;
    int64_t asked_us; /* 0 unless a question is outstanding */
    int64_t due_us;
    struct mount_space space;
};

/* Shared with the errands, which may outlive the owner. An entry stays while it is asked about. */
struct filesystems {
    pthread_mutex_t lock;
    unsigned references;
    VEC(struct watched *) watched;
    int64_t due_us;
};

struct filesystems *filesystems_open(void)
{
    struct filesystems *fs = NEW(struct filesystems);

    pthread_mutex_init(&fs->lock, NULL);
    fs->references = 1;
    return fs;
}

static void release(void *data)
{
    struct filesystems *fs = data;

    pthread_mutex_lock(&fs->lock);
    bool last = --fs->references == 0;

    pthread_mutex_unlock(&fs->lock);
    if (!last)
        return;
    VEC_EACH(each, fs->watched) {
        mount_free(&(*each)->mount);
        free(*each);
    }
    VEC_FREE(fs->watched);
    pthread_mutex_destroy(&fs->lock);
    free(fs);
}

void filesystems_close(struct filesystems *fs)
{
    if (fs)
        release(fs);
}

static struct mount_space space_of(const struct statvfs *answer)
{
    return (struct mount_space){
        .size_bytes = (int64_t)(answer->f_blocks * answer->f_frsize),
        .free_bytes = (int64_t)(answer->f_bfree * answer->f_frsize),
        .available_bytes = (int64_t)(answer->f_bavail * answer->f_frsize),
        .files = (int64_t)answer->f_files,
        .free_files = (int64_t)answer->f_ffree,
    };
}

static void ask_those_due(void *data)
{
    struct filesystems *fs = data;

    pthread_mutex_lock(&fs->lock);
    for (size_t i = 0; i < fs->watched.count; i++) {
        struct watched *w = fs->watched.items[i];
        int64_t now_us = clock_boot_us();
        struct statvfs answer;

        if (!w->mounted || w->asked_us || now_us < w->due_us)
            continue;
        w->asked_us = now_us;
        w->due_us = mount_is_remote(&w->mount) ? now_us + REMOTE_PERIOD_US : 0;
        pthread_mutex_unlock(&fs->lock);
        bool answered = statvfs(w->mount.point, &answer) == 0;

        pthread_mutex_lock(&fs->lock);
        w->asked_us = 0;
        w->known = answered;
        if (answered)
            w->space = space_of(&answer);
    }
    pthread_mutex_unlock(&fs->lock);
}

/* Takes over `mount`. A later mount on the same point hides the earlier one. */
static void watch(struct filesystems *fs, struct mount *mount)
{
    bool found = false;

    VEC_EACH(each, fs->watched) {
        const struct mount *old = &(*each)->mount;

        if (strcmp(old->point, mount->point) == 0) {
            (*each)->mounted =
                strcmp(old->device, mount->device) == 0 && strcmp(old->type, mount->type) == 0;
            found |= (*each)->mounted;
        }
    }
    if (found || fs->watched.count >= MOUNT_LIMIT) {
        mount_free(mount);
        return;
    }
    VEC_PUSH(fs->watched, NEW(struct watched));
    *VEC_LAST(fs->watched) = (struct watched){.mount = *mount, .mounted = true};
}

static void forget_unmounted(struct filesystems *fs)
{
    size_t kept = 0;

    VEC_EACH(each, fs->watched) {
        if ((*each)->mounted || (*each)->asked_us) {
            fs->watched.items[kept++] = *each;
        } else {
            mount_free(&(*each)->mount);
            free(*each);
        }
    }
    fs->watched.count = kept;
}

static void start_round(struct filesystems *fs, struct span mounts, int64_t patience_us)
{
    struct mount mount;

    pthread_mutex_lock(&fs->lock);
    VEC_EACH(each, fs->watched)
        (*each)->mounted = false;
    while (parse_next_mount(&mounts, &mount))
        watch(fs, &mount);
    forget_unmounted(fs);
    struct errand *errand = errand_start(ask_those_due, release, fs);

    fs->references += errand != NULL;
    pthread_mutex_unlock(&fs->lock);
    if (errand)
        errand_wait(errand, patience_us);
    errand_drop(errand);
}

void filesystems_sample(struct filesystems *fs, const struct files *files, struct editor *ed,
                        int64_t patience_us)
{
    int64_t now_us = ed->batch.time_us;

    if (now_us >= fs->due_us) {
        fs->due_us = now_us + LOCAL_PERIOD_US - 100 * MILLISECOND;
        start_round(fs, files_get(files, "/proc/self/mounts"), patience_us);
    }
    pthread_mutex_lock(&fs->lock);
    VEC_EACH(each, fs->watched) {
        const struct watched *w = *each;

        if (w->asked_us && now_us - w->asked_us > HUNG_AFTER_US) {
            char *name = mem_format(FACT_BLIND_PREFIX "mount.%.1000s", w->mount.point);

            facts_set(&ed->facts, name, "the file system at %s stopped answering", w->mount.point);
            free(name);
        } else if (w->mounted && w->known) {
            edit_mount(ed, &w->mount, &w->space);
        }
    }
    pthread_mutex_unlock(&fs->lock);
}

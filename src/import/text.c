#include "import/text.h"

#include <errno.h>
#include <iconv.h>
#include <sys/stat.h>
#include <zlib.h>

#define LIMIT_BYTES ((size_t)TEXT_LIMIT_MIB << 20)

enum { CHUNK_BYTES = 1 << 20 };

static bool read_bytes(const char *path, struct buf *bytes, struct err *e)
{
    struct stat about = {0};
    gzFile file = gzopen(path, "rbe");
    int count = 0, code = Z_OK;

    if (!file)
        return err_set(e, "cannot open %s: %s", path, strerror(errno));
    bool fits = stat(path, &about) != 0 || (size_t)about.st_size <= LIMIT_BYTES;

    while (fits && (count = gzread(file, buf_room(bytes, CHUNK_BYTES), CHUNK_BYTES)) > 0)
        fits = (bytes->len += (size_t)count) <= LIMIT_BYTES;
    const char *fault = gzerror(file, &code);

    if (!fits)
        err_format(e, "%s holds over %d MiB, which is the limit; split it", path, TEXT_LIMIT_MIB);
    else if (code != Z_OK)
        err_format(e, "cannot read %s", fault); /* which begins with the path */
    gzclose(file);
    return fits && code == Z_OK;
}

static bool from_utf16(struct buf *text)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    struct buf out = {0};
    size_t left = text->len, room = 2 * text->len;
    char *from = text->data, *to = buf_room(&out, room);

    if ((intptr_t)converter == -1) {
        buf_free(&out);
        return false;
    }
    bool whole = iconv(converter, &from, &left, &to, &room) != (size_t)-1;

    iconv_close(converter);
    out.len = (size_t)(to - out.data);
    buf_free(text);
    *text = out;
    return whole;
}

bool read_text_file(const char *path, struct buf *text, struct err *e)
{
    if (!read_bytes(path, text, e))
        return false;
    if ((span_starts(buf_span(text), "\xff\xfe") || span_starts(buf_span(text), "\xfe\xff")) &&
        !from_utf16(text))
        return err_set(e, "%s begins as UTF-16, but does not go on so; save it as UTF-8", path);
    if (span_starts(buf_span(text), "\xef\xbb\xbf"))
        buf_drop_front(text, 3);
    if (memchr(buf_text(text), '\0', text->len))
        return err_set(e,
                       "%s is not text; import reads CSV and TSV, in UTF-8 or in UTF-16 with a "
                       "byte order mark",
                       path);
    return true;
}

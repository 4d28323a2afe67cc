#include "cluster/hosts.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/io.h"
#include "base/name_ranges.h"

enum { HOSTFILE_LIMIT_BYTES = 64 << 20 };

/* Names reach ssh's command line and, through ProxyCommand, a shell. */
static bool is_plain(struct span name, const char *punctuation)
{
    for (size_t i = 0; i < name.len; i++)
        if (!isalnum((unsigned char)name.at[i]) &&
            (!name.at[i] || !strchr(punctuation, name.at[i])))
            return false;
    return name.len > 0 && name.len <= NAME_LIMIT_BYTES && name.at[0] != '-';
}

static bool is_ipv6(struct span address)
{
    const char *zone = memchr(address.at, '%', address.len);
    char *text = mem_text_n(address.at, zone ? (size_t)(zone - address.at) : address.len);
    struct in6_addr parsed;
    bool valid = inet_pton(AF_INET6, text, &parsed) == 1;

    free(text);
    return valid && address.len > 0 && (*address.at == ':' || is_plain(address, ".:%_-")) &&
           (!zone || is_plain(span_skip(address, (size_t)(zone - address.at) + 1), "._-"));
}

static bool add_host(struct host_list *list, const char *typed, struct span user, struct err *e)
{
    const char *at = strrchr(typed, '@'), *name = at ? at + 1 : typed;
    struct span address = span_of(name);

    if (at)
        user = (struct span){typed, (size_t)(at - typed)};
    if (address.len > 2 && name[0] == '[' && name[address.len - 1] == ']')
        address = (struct span){name + 1, address.len - 2};
    if (user.at && !is_plain(user, "._-@\\"))
        return err_set(e, "'%.*s' is not a user name", (int)MIN(user.len, 80), user.at);
    if (!is_plain(address, "._-+") && !is_ipv6(address))
        return err_set(e, "'%.80s' is not a host name or address%s", typed,
                       strchr(name, ':') ? "; a port belongs in your ssh configuration (-F)" : "");
    const char *known_user = map_get(&list->by_name, hash_text(name, 0));

    if (known_user)
        return !user.at || span_is(user, known_user) ||
               err_set(e, "%s is named twice, with different users", name);
    if (list->hosts.count >= NAME_LIMIT)
        return err_set(e, "that is more than the limit of %d hosts", NAME_LIMIT);
    struct host host = {mem_text(name), mem_text_n(address.at, address.len),
                        user.at ? mem_text_n(user.at, user.len) : NULL};

    VEC_PUSH(list->hosts, host);
    map_put(&list->by_name, hash_text(name, 0), host.user ? host.user : "");
    return true;
}

/* MPICH writes a count of processes after a colon, and PBS a core after a slash. */
static void cut_process_count(char *name)
{
    char *colon = strrchr(name, ':'), *slash = strchr(name, '/');

    if (slash && isdigit((unsigned char)slash[1]))
        *slash = '\0';
    else if (colon && colon > name && (colon == strchr(name, ':') || colon[-1] == ']') &&
             strspn(colon + 1, "0123456789") == strlen(colon + 1))
        *colon = '\0';
}

static bool add_all(struct host_list *list, struct span ranges, struct span user, bool in_file,
                    struct err *e)
{
    text_list names = {0};
    bool ok = expand_names(ranges, &names, e);

    for (size_t i = 0; ok && i < names.count; i++) {
        if (in_file)
            cut_process_count(names.items[i]);
        ok = add_host(list, names.items[i], user, e);
    }
    text_list_free(&names);
    return ok;
}

bool hosts_add_ranges(struct host_list *list, const char *ranges, struct err *e)
{
    if (strspn(ranges, " \t\r\n,") == strlen(ranges))
        return err_set(e, "the list of hosts is empty");
    return add_all(list, span_of(ranges), NO_SPAN, false, e);
}

/* Hosts come first on a line. From the first NAME=VALUE or bare number on, it is about slots. */
static struct span hosts_in(struct span line)
{
    struct span rest = line, word;

    for (bool first = true; span_word(&rest, &word); first = false) {
        struct span digits = word;
        int64_t number;
        bool is_count = span_integer(&digits, &number) && digits.len == 0;

        if (!first && (is_count || memchr(word.at, '=', word.len) || span_is(word, ":") ||
                       span_is(word, "slots") || span_starts(span_trim(rest), "=")))
            return (struct span){line.at, (size_t)(word.at - line.at)};
    }
    return line;
}

static bool add_line(struct host_list *list, struct span line, struct err *e)
{
    struct span content, user = NO_SPAN;

    if (!span_split(&line, '#', &content))
        return true;
    struct span after = span_after(content, " user=");

    if (after.at)
        span_word(&after, &user);
    return add_all(list, hosts_in(content), user, true, e);
}

static void from_utf16(struct span text, struct buf *out)
{
    size_t low = text.at[0] == '\xfe';

    for (size_t i = 2; i + 1 < text.len; i += 2) {
        unsigned unit = (uint8_t)text.at[i + low] | (uint8_t)text.at[i + 1 - low] << 8;

        buf_add_byte(out, unit < 0x80 ? (int)unit : unit == 0xa0 ? ' ' : '?');
    }
}

/* Undoes what editors and web pages add: byte-order marks, odd spaces and other line ends. */
static void clean(struct span text, struct buf *out)
{
    static const char *const swaps[][2] = {
        {"\r\n", "\n"},       {"\r", "\n"},          {"\t", " "},
        {"\x1a", ""},         {"\xc2\xa0", " "},     {"\xef\xbb\xbf", ""},
        {"\xe2\x80\x8b", ""}, {"\xe2\x80\xaf", " "}, {"\xa0", " "}};

    while (text.len > 0) {
        size_t i = isgraph((unsigned char)*text.at) ? COUNT_OF(swaps) : 0;

        while (i < COUNT_OF(swaps) && !span_starts(text, swaps[i][0]))
            i++;
        if (i < COUNT_OF(swaps))
            buf_add_text(out, swaps[i][1]);
        else
            buf_add_byte(out, *text.at);
        text = span_skip(text, i < COUNT_OF(swaps) ? strlen(swaps[i][0]) : 1);
    }
}

bool hosts_add_text(struct host_list *list, struct span text, const char *path, struct err *e)
{
    struct buf narrow = {0}, cleaned = {0};
    struct span line, before = NO_SPAN;
    bool ok = true, any = false;

    if (span_starts(text, "\xff\xfe") || span_starts(text, "\xfe\xff")) {
        from_utf16(text, &narrow);
        text = buf_span(&narrow);
    }
    if (memchr(text.at, '\0', text.len))
        ok = err_set(e, "%s is not a text file", path);
    else
        clean(text, &cleaned);
    text = buf_span(&cleaned);
    for (size_t number = 1; ok && span_split(&text, '\n', &line); number++, before = line) {
        any |= span_trim(line).len > 0 && !span_starts(span_trim(line), "#");
        ok = span_equal(line, before) || add_line(list, line, e) ||
             err_set(e, "%s, line %zu: %s", path, number, e->text);
    }
    buf_free(&narrow);
    buf_free(&cleaned);
    return ok && (any || err_set(e, "%s names no hosts", path));
}

bool hosts_add_file(struct host_list *list, const char *path, struct err *e)
{
    struct buf text = {0};
    bool ok = io_read_file(AT_FDCWD, path, HOSTFILE_LIMIT_BYTES, &text);

    if (ok)
        ok = hosts_add_text(list, buf_span(&text), path, e);
    else if (errno == EFBIG)
        err_format(e, "%s is larger than the limit of %d MiB", path, HOSTFILE_LIMIT_BYTES >> 20);
    else
        err_format(e, "cannot read the host file %s: %s", path, strerror(errno));
    buf_free(&text);
    return ok;
}

void hosts_add_this_machine(struct host_list *list)
{
    char name[NAME_LIMIT_BYTES + 1] = "";

    gethostname(name, sizeof(name) - 1);
    VEC_PUSH(list->hosts, (struct host){.name = mem_text(*name ? name : "localhost")});
}

void hosts_free(struct host_list *list)
{
    VEC_EACH(host, list->hosts) {
        free(host->name);
        free(host->address);
        free(host->user);
    }
    VEC_FREE(list->hosts);
    map_free(&list->by_name, NULL);
}

/* `top` on a terminal, with ncurses. */
#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "tui/top.h"

enum { POLL_MS = 50, ESCAPE_MS = 25, ESCAPE = 27, DELETE = 127, HEADING_PAIR = 1, WARNING_PAIR };

static volatile sig_atomic_t is_told_to_end;

static void on_signal(int number)
{
    (void)number;
    is_told_to_end = true;
}

static int key_for(int code)
{
    static const int keys[][2] = {
        {KEY_UP, PRESS_UP},       {KEY_DOWN, PRESS_DOWN},     {KEY_LEFT, PRESS_LEFT},
        {KEY_RIGHT, PRESS_RIGHT}, {KEY_PPAGE, PRESS_PAGE_UP}, {KEY_NPAGE, PRESS_PAGE_DOWN},
        {KEY_HOME, PRESS_HOME},   {KEY_END, PRESS_END},       {KEY_ENTER, PRESS_ENTER},
        {'\n', PRESS_ENTER},      {'\r', PRESS_ENTER},        {KEY_BACKSPACE, PRESS_BACKSPACE},
        {'\b', PRESS_BACKSPACE},  {DELETE, PRESS_BACKSPACE},  {ESCAPE, PRESS_ESCAPE}};

    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i][0] == code)
            return keys[i][1];
    return code <= UINT8_MAX ? code : 0;
}

static bool start_colours(void)
{
    const char *refusal = getenv("NO_COLOR");

    if ((refusal && *refusal) || !has_colors() || start_color() == ERR ||
        use_default_colors() == ERR)
        return false;
    init_pair(HEADING_PAIR, COLOR_BLACK, COLOR_CYAN);
    init_pair(WARNING_PAIR, COLOR_RED, -1);
    return true;
}

static attr_t attributes_of(enum style style, bool in_colour)
{
    const attr_t by_style[] = {
        [STYLE_PLAIN] = A_NORMAL,
        [STYLE_TITLE] = A_BOLD,
        [STYLE_HEADING] = in_colour ? COLOR_PAIR(HEADING_PAIR) : A_BOLD | A_UNDERLINE,
        [STYLE_SELECTED] = A_REVERSE,
        [STYLE_WARNING] = A_BOLD | (in_colour ? COLOR_PAIR(WARNING_PAIR) : 0),
        [STYLE_FAINT] = A_DIM};

    return by_style[style];
}

static void paint(struct top *top, bool in_colour)
{
    struct page page = {(size_t)MAX(COLS, 1), strcmp(nl_langinfo(CODESET), "UTF-8") == 0, {0}};

    top_lay_out_screen(top, &page, (size_t)MAX(LINES, 1));
    erase();
    VEC_EACH(line, page.lines) {
        bool is_a_bar = line->style == STYLE_HEADING || line->style == STYLE_SELECTED;

        attrset(attributes_of(line->style, in_colour));
        mvaddstr((int)(line - page.lines.items), 0, buf_text(&line->text));
        for (size_t column = line->columns; is_a_bar && column < page.width; column++)
            addch(' ');
    }
    refresh();
    page_free(&page);
}

/* Under nohup no signal says so, and reading a key would fail again and again at once. */
static bool has_hung_up(void)
{
    struct pollfd keyboard = {STDIN_FILENO, POLLIN, 0};

    return poll(&keyboard, 1, 0) > 0 && (keyboard.revents & (POLLHUP | POLLERR | POLLNVAL));
}

static void converse(struct top *top, bool in_colour)
{
    for (bool has_changed = true; !is_told_to_end && !has_hung_up();) {
        /* Keys that are waiting come first, so that holding one down builds no backlog. */
        timeout(has_changed ? 0 : POLL_MS);
        int code = getch();

        if (code != ERR) {
            if (code != KEY_RESIZE && !top_press(top, key_for(code)))
                return;
            has_changed = true;
            continue;
        }
        has_changed |= player_advance(&top->player);
        has_changed |= notices_advance(&top->notices);
        if (has_changed)
            paint(top, in_colour);
        has_changed = false;
    }
}

bool top_run_on_terminal(struct top *top, struct err *e)
{
    const char *kind = getenv("TERM");

    setlocale(LC_CTYPE, "");
    signal(SIGINT, on_signal);
    signal(SIGTERM, on_signal);
    SCREEN *screen = kind && strcmp(kind, "dumb") != 0 ? newterm(NULL, stdout, stdin) : NULL;

    if (!screen)
        return err_set(
            e, "cannot draw on a terminal of the kind '%s'; set TERM, or use -b for plain text",
            kind ? kind : "");
    cbreak();
    noecho();
    keypad(stdscr, true);
    set_escdelay(ESCAPE_MS);
    curs_set(0);
    converse(top, start_colours());
    endwin();
    delscreen(screen);
    return true;
}

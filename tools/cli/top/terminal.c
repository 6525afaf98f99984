#include "tools/cli/top/terminal.h"

#include "runtime/memory.h"
#include "runtime/time/clock.h"

#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <term.h>
#include <unistd.h>
#include <wchar.h>

// term.h has a macro for the name of every capability.
#undef tone

// A signal that comes just before a wait is noticed after this long.
#define LONGEST_WAIT (250 * MILLISECOND)

enum { ESCAPE_DELAY_MS = 50, CONTROL_L = 12, ESCAPE = 27, DELETE = 127 };

static SCREEN *screen;
static bool is_unicode;
static attr_t attributes[TONES];
static volatile sig_atomic_t is_dismissed;

const char *terminal_obstacle(void) {
    if (!isatty(STDOUT_FILENO))
        return "standard output is not a terminal";
    if (!isatty(STDIN_FILENO))
        return "standard input is not a terminal";
    int status = 0;
    if (setupterm(NULL, STDOUT_FILENO, &status) != OK)
        return "TERM does not name a terminal that this machine knows";
    bool can_move = cursor_address != NULL;
    del_curterm(cur_term);
    return can_move ? NULL : "TERM names a terminal that cannot move its cursor";
}

static void dismiss(int number) {
    (void)number;
    is_dismissed = true;
}

static void choose_attributes(void) {
    attributes[TONE_FAINT] = A_DIM;
    attributes[TONE_STRONG] = attributes[TONE_BAD] = A_BOLD;
    const char *no_color = getenv("NO_COLOR");
    if ((no_color && *no_color) || !has_colors() || start_color() != OK)
        return;
    static const short colors[TONES] = {
        [TONE_ACCENT] = COLOR_CYAN, [TONE_GOOD] = COLOR_GREEN, [TONE_WARNING] = COLOR_YELLOW, [TONE_BAD] = COLOR_RED};
    short background = use_default_colors() == OK ? -1 : COLOR_BLACK;
    for (int tone = TONE_ACCENT; tone < TONES; tone++) {
        init_pair((short)tone, colors[tone], background);
        attributes[tone] |= COLOR_PAIR(tone);
    }
}

bool terminal_open(tocsin_error_t *err) {
    is_unicode = setlocale(LC_CTYPE, "") && strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
    // With these set, ncurses would keep to their size whatever the window does.
    unsetenv("LINES");
    unsetenv("COLUMNS");
    const int endings[] = {SIGINT, SIGTERM, SIGQUIT, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        sigaction(endings[i], &(struct sigaction){.sa_handler = dismiss}, NULL);
    screen = newterm(NULL, stdout, stdin);
    if (!screen)
        return tocsin_error_set(err, TOCSIN_ERROR_RUN, "cannot set the terminal up; 'tocsin stats' needs none");
    cbreak();
    noecho();
    keypad(stdscr, TRUE);
    nodelay(stdscr, TRUE);
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    choose_attributes();
    return true;
}

void terminal_close(void) {
    endwin();
    delscreen(screen);
    screen = NULL;
}

bool terminal_is_wanted(void) {
    return !is_dismissed;
}

void terminal_wait(int64_t duration) {
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    int wait_ms = (int)((time_max(0, time_min(duration, LONGEST_WAIT)) + MILLISECOND - 1) / MILLISECOND);
    if (poll(&input, 1, wait_ms) > 0 && input.revents & (POLLHUP | POLLERR | POLLNVAL))
        is_dismissed = true;
}

static keystroke_t name_function_key(wint_t code) {
    static const struct {
        wint_t code;
        keystroke_t key;
    } keys[] = {{KEY_UP, PRESSED_UP},           {KEY_DOWN, PRESSED_DOWN},           {KEY_PPAGE, PRESSED_PAGE_UP},
                {KEY_NPAGE, PRESSED_PAGE_DOWN}, {KEY_HOME, PRESSED_HOME},           {KEY_END, PRESSED_END},
                {KEY_ENTER, PRESSED_ENTER},     {KEY_BACKSPACE, PRESSED_BACKSPACE}, {KEY_BTAB, '\t'}};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i].code == code)
            return keys[i].key;
    return PRESSED_OTHER;
}

bool terminal_read_key(keystroke_t *key_p) {
    wint_t code = 0;
    int kind = get_wch(&code);
    if (kind == ERR)
        return false;
    if (code == CONTROL_L)
        clearok(curscr, TRUE);
    *key_p = kind == KEY_CODE_YES             ? name_function_key(code)
             : code == '\n' || code == '\r'   ? PRESSED_ENTER
             : code == '\b' || code == DELETE ? PRESSED_BACKSPACE
             : code == ESCAPE                 ? PRESSED_ESCAPE
                                              : code;
    return true;
}

int terminal_rows(void) {
    return LINES;
}

int terminal_columns(void) {
    return COLS;
}

const char *terminal_glyph(const char *unicode, const char *ascii) {
    return is_unicode ? unicode : ascii;
}

int terminal_width_of(uint32_t character) {
    if (character <= DELETE)
        return character >= ' ' && character != DELETE;
    int width = is_unicode ? wcwidth((wchar_t)character) : 0;
    return width > 0 ? width : 0;
}

void terminal_begin_frame(void) {
    erase();
}

void terminal_put(int row, int column, tone_t tone, text_t text) {
    attrset(attributes[tone]);
    if (text.size)
        mvaddnstr(row, column, text.data, (int)text.size);
}

void terminal_highlight(int row, int width) {
    mvchgat(row, 0, width, A_REVERSE, 0, NULL);
}

void terminal_end_frame(void) {
    refresh();
}

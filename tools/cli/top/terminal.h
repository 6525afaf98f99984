// The process's one terminal, through ncurses.
#pragma once

#include "runtime/error.h"
#include "runtime/text.h"

#include <stdint.h>

// A colour only repeats what the text says, so nothing is lost without it.
typedef enum { TONE_PLAIN, TONE_FAINT, TONE_STRONG, TONE_ACCENT, TONE_GOOD, TONE_WARNING, TONE_BAD, TONES } tone_t;

// A character, or one of these. They lie above Unicode.
typedef uint32_t keystroke_t;
enum {
    PRESSED_UP = 0x110000,
    PRESSED_DOWN,
    PRESSED_PAGE_UP,
    PRESSED_PAGE_DOWN,
    PRESSED_HOME,
    PRESSED_END,
    PRESSED_ENTER,
    PRESSED_ESCAPE,
    PRESSED_BACKSPACE,
    PRESSED_OTHER, // Also a resize.
};

// Why there can be no full-screen view, or NULL.
const char *terminal_obstacle(void);
bool terminal_open(tocsin_error_t *err);
void terminal_close(void);
// False once a signal has asked the process to end, or the terminal has hung up.
bool terminal_is_wanted(void);

// Until a key or a signal comes, or the timeout passes.
void terminal_wait(int64_t timeout);
// False if none is waiting.
bool terminal_read_key(keystroke_t *key_p);

int terminal_rows(void);
int terminal_columns(void);
// The first if the locale is UTF-8.
const char *terminal_glyph(const char *unicode, const char *ascii);
// The columns that a character takes, or 0 if it cannot be shown by itself.
int terminal_width_of(uint32_t character);

void terminal_begin_frame(void);
// The text is printable, and fits.
void terminal_put(int row, int column, tone_t tone, text_t text);
// From the left edge.
void terminal_highlight(int row, int width);
void terminal_end_frame(void);

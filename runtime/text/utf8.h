// UTF-8, and text from events made safe to show.
#pragma once

#include "runtime/buffer.h"

#include <stdint.h>

bool utf8_is_valid(text_t text);
// Copies the text with U+FFFD for each invalid sequence.
void utf8_write_repaired(text_t text, buffer_t *out);
// Reads the character at `*at_p` and advances. An invalid sequence reads as U+FFFD.
uint32_t utf8_next(text_t text, size_t *at_p);
// As utf8_next, but false for an invalid sequence.
bool utf8_read(text_t text, size_t *at_p, uint32_t *character_p);
void utf8_write(uint32_t character, buffer_t *out);
size_t utf8_length(text_t text);
// The byte offset of the character at `index`, or the size if there are fewer.
size_t utf8_offset(text_t text, size_t index);
// At most `bytes` of the text, cut between characters.
text_t utf8_prefix(text_t text, size_t bytes);

// For a terminal or a log: control characters (C0, DEL, C1, bidirectional overrides) and invalid bytes become
// visible escapes such as \n and \x1b.
void utf8_write_printable(text_t text, buffer_t *out);
// The terminal columns that printable text takes.
size_t utf8_width(text_t text);

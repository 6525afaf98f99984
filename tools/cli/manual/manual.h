// The parts of the man page and of the shells' completion that come from the table of commands.
#pragma once

#include "runtime/buffer.h"

void man_page_write_commands(buffer_t *out);
void completion_write_bash(buffer_t *out);
void completion_write_zsh(buffer_t *out);

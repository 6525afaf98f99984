// The command's side of `tap` and `state`: their flags, and printing an answer as it comes.
#pragma once

#include "tools/cli/command.h"
#include "tools/cli/view.h"

extern const flag_t view_flags[];

// From the operands JOB NODE and the flags. False after saying what is wrong.
bool view_read_arguments(const arguments_t *arguments, view_request_t *request);
// Prints a line to standard output, or a note to standard error.
void view_print(text_t item);
// Flushes standard output. Returns `status`, or STATUS_FAILED if it could not be written.
int view_finish(int status);
// Makes the request of a running job, and prints its answer. Returns the exit status. A stream ends well with its job,
// or at SIGINT or SIGTERM.
int view_follow(const char *job, const char *name, const view_request_t *request, bool is_stream);

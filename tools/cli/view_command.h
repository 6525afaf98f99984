// The command's side of `tap` and `state`: their flags, and printing an answer as it comes.
#pragma once

#include "tools/cli/client.h"
#include "tools/cli/command.h"
#include "tools/lib/view.h"

extern const flag_t view_flags[];

// From the operands JOB NODE and the flags. False after saying what is wrong.
bool view_read_arguments(const arguments_t *arguments, view_request_t *request);

// Zero it, and set the first.
typedef struct {
    bool sorts; // Lines are held and sorted, until there are too many.
    buffer_t held;
    size_t held_count;
    int write_errno;
} view_printer_t;

// Prints a line to standard output, or a note to standard error.
void view_print(view_printer_t *self, text_t item);
// Prints what is held, and frees it. Returns the exit status.
int view_finish(view_printer_t *self);

// Makes the request, prints its answer and destroys the client. Returns the exit status. A stream keeps its order, and
// ends well with its job or at SIGINT or SIGTERM.
int view_follow(client_t **client_p, const char *name, const view_request_t *request, bool is_stream);

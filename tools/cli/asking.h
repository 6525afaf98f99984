// What `alerts`, `why` and `silence` share. The job words the answer, since it has the alerts' types.
#pragma once

#include "tools/cli/client.h"
#include "tools/cli/command.h"

// Sends the command's request: whether it wants JSON, its operands after JOB, and then `more`, which is freed. NULL
// with the error set.
client_t *asking_begin(const arguments_t *arguments, buffer_t *more, tocsin_error_t *err);
// The same, and prints the answer. Returns the exit status.
int asking_run(const arguments_t *arguments, buffer_t *more);

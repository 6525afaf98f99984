// The program's commands. Each is one file, and one entry of the table in main.c.
#pragma once

#include "config/topology.h"

enum { STATUS_OK = 0, STATUS_FAILED = 1, STATUS_USAGE = 2 };

// A table ends with a zeroed entry.
typedef struct {
    const char *name;           // Without its dashes.
    const char *value;          // What it takes, as help shows it; NULL for a switch.
    const char *const *choices; // Optional. Ends with NULL.
    const char *help;
} flag_t;

typedef struct command command_t;

typedef struct {
    const command_t *command;
    arena_t *arena;
    strings_t operands;
    strings_t *values; // For each of the command's flags, what it was given, in order.
} arguments_t;

struct command {
    const char *name;
    const char *operands; // As help shows them: "FILE".
    size_t min_operands, max_operands;
    const char *summary;
    const char *details;
    const flag_t *flags;
    bool takes_stopped_job; // Its JOB may be a topology file.
    // Optional: sees the words before they are parsed.
    void (*foresee)(char *const *words);
    // Returns the exit status.
    int (*run)(const arguments_t *arguments);
};

// Those that help lists. It ends with NULL.
extern const command_t *const commands[];
// Every command has it, though no table lists it.
extern const flag_t help_flag;

// Every value of one of the command's flags. A switch has an empty one each time that it is given.
strings_t arguments_values(const arguments_t *self, const char *flag);
// The last, or NULL.
const char *arguments_value(const arguments_t *self, const char *flag);
// The index of the last among the flag's choices, or `fallback`.
int arguments_choice(const arguments_t *self, const char *flag, int fallback);

// Parses the words after the command's name, and runs it or shows its help. Returns the exit status.
int command_invoke(const command_t *self, char *const *words);
// Whether a JOB that is not running is meant as a topology file.
bool command_names_file(const char *job);

// Prints the message with its control characters escaped, and returns `status`.
PRINTF_LIKE(2) int command_fail(int status, const char *format, ...);
// Prints the error, and returns the status for its code.
int command_fail_with(const tocsin_error_t *err);
// Writes the buffer to standard output and frees it. Returns `status`, or STATUS_FAILED if it could not be written.
int command_print(buffer_t *out, int status);
// Writes a topology's errors, or else its warnings, to standard error.
void command_show_findings(const topology_t *topology);
// Loads a topology and shows what is wrong with it. NULL if it has errors.
topology_t *command_load(const char *path, const topology_hooks_t *hooks);

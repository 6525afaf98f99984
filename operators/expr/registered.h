// Scalar functions that a program has registered. SQL finds them before the built-in ones, so a release that adds a
// function of the same name changes nothing for that program.
#pragma once

#include "include/tocsin/function.h"
#include "operators/expr/function.h"

typedef struct {
    const char *name, *arguments, *result; // As tocsin_setup_function takes them, and checked here.
    unsigned flags;
    tocsin_function_fn *function;
    void *context;
} registration_t;

// NULL with the error if it is not sound.
function_t *registered_new(arena_t *arena, const registration_t *given, tocsin_error_t *err);

void registered_return(tocsin_call_t *call, const tocsin_value_t *result);
void registered_fail(tocsin_call_t *call, const char *message);

// The built-in functions of Spark that Tocsin lacks, so that one is not reported as a misspelling.
#pragma once

#include "config/sql/syntax.h"

bool missing_is_call(const ast_t *call);

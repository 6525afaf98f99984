// Compares what a sink got in a disturbed run with what it got in an undisturbed one.
#pragma once

#include "tests/simulation/edges.h"

// The ledger must hold the expected lines, each as often and in any order, and have withdrawn no other.
bool verdict_check(const ledger_t *ledger, text_t expected, tocsin_error_t *err);

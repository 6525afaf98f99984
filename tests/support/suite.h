// Criterion loses timeouts that differ between tests running in parallel, so every suite has this one.
#pragma once

#include <criterion/criterion.h>

#define SUITE(name) TestSuite(name, .timeout = 240)

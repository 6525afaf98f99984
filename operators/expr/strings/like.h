// LIKE and ILIKE.
#pragma once

#include "operators/expr/strings/kit.h"

function_bind_t like_bind;
function_apply_t like_apply;

// get_json_object.
#pragma once

#include "operators/expr/strings/kit.h"

function_bind_t json_path_bind;
function_apply_t json_path_apply;

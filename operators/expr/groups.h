// The groups of the function table.
#pragma once

#include "operators/expr/function.h"

extern const function_t logic_functions[], comparison_functions[], membership_functions[], conditional_functions[],
    cast_functions[], string_functions[], pattern_functions[], encoding_functions[], json_functions[],
    network_functions[], date_functions[];

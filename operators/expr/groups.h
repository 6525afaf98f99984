// The groups of the function table.
#pragma once

#include "operators/expr/function.h"

extern const function_t logic_functions[], comparison_functions[], membership_functions[], conditional_functions[],
    cast_functions[], arithmetic_functions[], bitwise_functions[], maths_functions[], rounding_functions[],
    access_functions[], array_functions[], array_building_functions[], array_set_functions[], map_functions[],
    lambda_functions[], misc_functions[], string_functions[], pattern_functions[], encoding_functions[],
    json_functions[], network_functions[], date_functions[];

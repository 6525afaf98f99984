#include "operators/expr/groups.h"
#include "operators/expr/strings/letter_case.h"

const function_t string_functions[] = {
    {"lower", "lcase", "(str STRING) STRING", "In lower case.", .apply = string_lower},
    {"upper", "ucase", "(str STRING) STRING", "In upper case.", .apply = string_upper},
    {0},
};

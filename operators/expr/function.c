#include "operators/expr/groups.h"

const function_group_t function_groups[] = {
    {"Logic", logic_functions},
    {"Comparison", comparison_functions},
    {"Membership", membership_functions},
    {"Conditionals", conditional_functions},
    {"Casts", cast_functions},
    {"Arithmetic", arithmetic_functions},
    {"Bits", bitwise_functions},
    {"Maths", maths_functions},
    {"Rounding", rounding_functions},
    {"Structs and subscripts", access_functions},
    {"Reading arrays", array_functions},
    {"Building arrays", array_building_functions},
    {"Arrays as sets", array_set_functions},
    {"Maps", map_functions},
    {"Lambdas", lambda_functions},
    {"Miscellaneous", misc_functions},
    {"Strings", string_functions},
    {"Patterns", pattern_functions},
    {"Encodings and digests", encoding_functions},
    {"JSON", json_functions},
    {"Networks", network_functions},
    {"Dates and times", date_functions},
    {0},
};

static bool has_alias(const function_t *function, const char *name) {
    for (const char *at = function->aliases; at && *at; at += strspn(at, " ")) {
        text_t alias = {at, strcspn(at, " ")};
        if (text_is(alias, name))
            return true;
        at += alias.size;
    }
    return false;
}

const function_t *function_find(const char *name) {
    for (const function_group_t *group = function_groups; group->title; group++)
        for (const function_t *function = group->functions; function->name; function++)
            if (strcasecmp(function->name, name) == 0 || has_alias(function, name))
                return function;
    return NULL;
}

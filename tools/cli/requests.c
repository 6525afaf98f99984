#include "tools/cli/requests.h"

const request_kind_t requests_of_program[] = {
    {0},
};

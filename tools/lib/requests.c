#include "tools/lib/requests.h"

const request_kind_t requests_of_program[] = {
    {"tap", tap_serve},         {"state", state_serve},         {"alerts", alerts_serve}, {"why", why_serve},
    {"silence", silence_serve}, {"savepoint", savepoint_serve}, {"reload", reload_serve}, {0},
};

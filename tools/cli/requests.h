// The requests that the program's jobs serve beside the built-in ones.
#pragma once

#include "actors/control/request.h"

extern const request_kind_t requests_of_program[];

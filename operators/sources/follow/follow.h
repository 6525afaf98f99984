// What the `file` source turns into with `follow = true`.
#pragma once

#include "operators/sources/source.h"

extern const source_type_t followed_file_source;

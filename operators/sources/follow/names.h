// The names that log rotation gives to files. All of these take whole paths.
#pragma once

#include "runtime/text.h"

bool name_is_gzip(const char *path);
// Without ".gz" and a closing number or date: "app.log" for "app.log.2.gz".
text_t name_family(const char *path);
// Whether rotation or compression could have given `path` to what was called `original`: app.log.1, app.log-20260301.gz
// or app.log.old for app.log, and app.log.2.gz for app.log.1.
bool name_is_suffixed(const char *path, const char *original);
// Or has put a number or a date before the extension: app.1.log, app-2026-03-01.log.gz.
bool name_is_rotated(const char *path, const char *original);
// Negative if `left` is the older by the usual numbering: the higher small number, or the earlier date.
int name_compare_ages(const char *left, const char *right);

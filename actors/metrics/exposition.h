// A snapshot as Prometheus and a health probe read it.
#pragma once

#include "actors/control/stats.h"

#define EXPOSITION_TYPE "text/plain; version=0.0.4; charset=utf-8"

// In Prometheus' text format. Labels hold only the names of the job, its nodes and its actors.
void exposition_write(const stats_t *stats, buffer_t *out);
// One line: "ok", or what is wrong. Returns whether the job is healthy.
bool exposition_write_health(const stats_t *stats, buffer_t *out);
// Likewise: whether it is at work, and so whether a rolling upgrade may go on to the next member.
bool exposition_write_readiness(const stats_t *stats, buffer_t *out);

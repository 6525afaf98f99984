#include "tools/cli/starter.h"

#include "runtime/memory.h"

static const char topology[] =
    "#:schema %s\n"
    "name = \"%s\"\n"
    "\n"
    "# Once the source is live, keep state across restarts:\n"
    "# [checkpoint]\n"
    "# dir = \"${STATE_DIRECTORY:-%s.state}\"   # The service and the container set the variable.\n"
    "\n"
    "# Point this at your own records. `tocsin schema PATH` prints their schema, and `follow = true`\n"
    "# reads a file as it grows. `tocsin reference` lists every key, and the other sources and sinks.\n"
    "[sources.requests]\n"
    "type = \"file\"\n"
    "path = \"%s\"\n"
    "schema = \"ts TIMESTAMP, host STRING, status INT\"\n"
    "event_time = \"ts\"\n"
    "\n"
    "# For each request, how many of its host's requests failed in the last minute.\n"
    "[queries.recent]\n"
    "sql = '''\n"
    "SELECT ts, host,\n"
    "       count_if(status >= 500) OVER (\n"
    "           PARTITION BY host ORDER BY ts RANGE INTERVAL 1 MINUTE PRECEDING) AS errors\n"
    "FROM requests\n"
    "'''\n"
    "\n"
    "# Fires once for a host, and resolves when `when` no longer holds.\n"
    "[alerts.failing]\n"
    "from = \"recent\"\n"
    "by = [\"host\"]\n"
    "when = \"errors >= 3\"\n"
    "summary = \"{host} failed {errors} requests in a minute\"\n"
    "\n"
    "[sinks.console]\n"
    "type = \"stdout\"\n"
    "from = \"failing\"\n"
    "\n"
    "# `tocsin test` runs this on a virtual clock, with no source or sink opened.\n"
    "[[tests]]\n"
    "name = \"the third error in a minute fires, and a good minute resolves\"\n"
    "steps = [\n"
    "  { send = \"requests\", rows = [{ host = \"web1\", status = 500 }], repeat = 2, every = \"10s\" },\n"
    "  { expect = \"failing\", rows = [] },\n"
    "  { send = \"requests\", rows = [{ host = \"web1\", status = 503 }, { host = \"web2\", status = 500 }] },\n"
    "  { expect = \"failing\", rows = [{ status = \"firing\", labels.host = \"web1\" }] },\n"
    "  { send = \"requests\", rows = [{ ts = \"+2m\", host = \"web1\", status = 200 }] },\n"
    "  { expect = \"failing\", rows = [{ status = \"resolved\", labels.host = \"web1\" }] },\n"
    "]\n";

void starter_write_topology(const char *schema, const char *job, const char *sample, buffer_t *out) {
    buffer_printf(out, topology, schema, job, job, sample);
}

void starter_write_sample(buffer_t *out) {
    static const struct {
        const char *time, *host;
        int status;
    } requests[] = {
        {"10:00:00", "web1", 200}, {"10:00:05", "web2", 200}, {"10:00:12", "web1", 500}, {"10:00:20", "web2", 502},
        {"10:00:24", "web1", 503}, {"10:00:31", "web1", 503}, {"10:00:40", "web2", 200}, {"10:01:45", "web1", 200},
    };
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        buffer_printf(out, "{\"ts\": \"2026-03-01T%sZ\", \"host\": \"%s\", \"status\": %d}\n", requests[i].time,
                      requests[i].host, requests[i].status);
}

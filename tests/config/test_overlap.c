#include "config/findings.h"
#include "config/topology.h"
#include "tests/support/scratch.h"
#include "tests/support/suite.h"

#include <sys/stat.h>
#include <unistd.h>

SUITE(path_overlap);

#define FEEDS "source 'in' reads this file"
#define SHARES "sink 'first' writes this file too"

// `words` is NULL if the topology is to load.
static void expect(const char *source, const char *first, const char *second, const char *words) {
    buffer_t text = {0};
    buffer_printf(&text,
                  "sources.in = {type = 'file', path = '%s', schema = 'n INT'}\n"
                  "sinks.first = {type = 'file', from = 'in', path = '%s'}\n"
                  "sinks.second = {type = 'file', from = 'in', path = '%s'}\n",
                  source, first, second);
    topology_t *topology = topology_load(scratch_write("job.toml", buffer_text(&text)), NULL);
    findings_write(&topology->document, &text);
    cr_expect_eq(topology->document.error_count, words ? 1U : 0U, "%s", buffer_string(&text));
    cr_expect(!words || strstr(buffer_string(&text), words), "%s", buffer_string(&text));
    topology_destroy(&topology);
    buffer_free(&text);
}

static void make_files(void) {
    cr_assert_eq(mkdir(scratch_path("logs"), 0700), 0);
    scratch_write("logs/a.jsonl", TEXT("{}\n"));
    cr_assert_eq(symlink("logs", scratch_path("alias")), 0);
    cr_assert_eq(symlink("logs/future.jsonl", scratch_path("dangling")), 0);
    cr_assert_eq(link(scratch_path("logs/a.jsonl"), scratch_path("twin")), 0);
}

Test(path_overlap, a_sink_may_not_write_what_a_source_reads_by_any_name) {
    static const char *const pairs[][2] = {
        {"logs/a.jsonl", "logs/a.jsonl"},
        {"logs/a.jsonl", "new/.././logs//a.jsonl"},
        {"logs/a.jsonl", "twin"},
        {"logs", "twin"},
        {"logs/", "logs/b"},
        {"logs", "alias/b"},
        {"logs", "dangling"},
        {"alias/*.jsonl", "logs/b.jsonl"},
        {"*/out.json?", "new/out.jsonl"},
        {"missing", "missing"},
        {"missing", "missing/b"},
        {"logs", "${TOCSIN_UNSET_NAME:-logs}/b"},
    };
    make_files();
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++)
        expect(pairs[i][0], pairs[i][1], "/dev/null", FEEDS);
}

Test(path_overlap, a_sink_may_write_beside_what_a_source_reads) {
    make_files();
    expect("logs/a.jsonl", "logs/b.jsonl", "logs/a.jsonl.out", NULL);
    expect("logs", "logs/.hidden", "logs/deeper/b", NULL);
    expect("logs", "logs2/b", "logs.jsonl", NULL);
    expect("logs/*.jsonl", "logs/b.csv", "logs/deeper/b.jsonl", NULL);
    expect("/dev/null", "/dev/null", "/dev/null", NULL);
    expect("/dev/stdin", "/dev/stdout", "/dev/stderr", NULL);
}

Test(path_overlap, two_sinks_may_not_share_a_file) {
    make_files();
    expect("in", "out/rows", "./out/rows", SHARES);
    expect("in", "logs/b", "alias/b", SHARES);
    expect("in", "logs/a.jsonl", "twin", SHARES);
    expect("in", "/dev/stdout", "/dev/stdout", SHARES);
}

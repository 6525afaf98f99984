#include "actors/explain.h"
#include "tests/actors/rig.h"
#include "tests/support/suite.h"

SUITE(actor_explain);

static void expect_parts(explain_format_t format, const char *const *parts) {
    tray_t tray = {0};
    plan_t *plan = rig_plan(2, true);
    plan_node_t *tally = rig_tally(plan, "tally", rig_numbers(plan, "in", (numbers_t){0}), RIG_K, 0);
    tally->detail = "a \"b\" <i>&\\N\x1b\n";
    tally->bound = "one count a key";
    tally->inputs[0].reads = (const bool[RIG_COLUMNS]){[RIG_N] = true};
    rig_sink(plan, "out", tally, &tray);
    plan_finish(plan);
    buffer_t out = {0};
    explain_write(plan, format, &out);
    for (; *parts; parts++)
        cr_expect_not_null(strstr(buffer_string(&out), *parts), "no %s in:\n%s", *parts, out.data);
    cr_assert_null(strchr(buffer_string(&out), '\x1b'));
    buffer_free(&out);
    rig_free(plan);
}

Test(actor_explain, text_shows_operators_actors_and_pipes) {
    const char *operator_lines = "  tally (tally), 2 instances\n    a \"b\" <i>&\\N\\x1b\\n\n"
                                 "    from: in, exchange by k\n    state: one count a key\n";
    expect_parts(EXPLAIN_TEXT, (const char *[]){operator_lines, "from: tally, gather\n", "  stage-1.1: tally\n",
                                                "  supervisor\n", "  in -> stage-1.0\n    in (k, n)\n", NULL});
}

Test(actor_explain, dot_keeps_text_inside_its_label) {
    expect_parts(EXPLAIN_DOT, (const char *[]){"digraph", "\\na &#34;b&#34; <i>&#38;\\\\N\\\\x1b\\\\n\\nstate: one",
                                               "n0_0 -> n1_1 [style=bold, label=\"exchange by k\"];", NULL});
}

Test(actor_explain, mermaid_keeps_text_from_becoming_markup) {
    expect_parts(EXPLAIN_MERMAID, (const char *[]){"flowchart LR\n", "<br/>a #34;b#34; #60;i#62;#38;#92;N",
                                                   "n0_0 ==>|\"exchange by k\"| n1_1\n", NULL});
}

Test(actor_explain, json_names_each_exchange_and_its_keys) {
    expect_parts(EXPLAIN_JSON,
                 (const char *[]){"\"detail\":\"a \\\"b\\\" <i>&\\\\N",
                                  "{\"from\":\"in\",\"exchange\":\"hash\",\"dead_letters\":false,\"keys\":[\"k\"]}",
                                  "{\"name\":\"stage-1.0\",\"operators\":[\"tally\"]}",
                                  "{\"from\":\"in\",\"to\":\"stage-1.1\",\"carries\":[\"in\"]}", NULL});
}

#include "config/findings.h"
#include "config/keys.h"
#include "config/kinds/sink.h"
#include "config/setting.h"
#include "config/topology.h"
#include "runtime/time/clock.h"
#include "tests/support/scratch.h"
#include "tests/support/suite.h"

SUITE(topology_loader);

#define SOURCE "[sources.ticks]\ntype = 'rate'\nrows_per_second = 10\n"

static topology_t *load(const char *text, const topology_hooks_t *hooks) {
    topology_t *topology = topology_load(scratch_write("my job.toml", text_of(text)), hooks);
    buffer_t out = {0};
    findings_write(&topology->document, &out);
    cr_assert_not_null(topology->plan, "%s", buffer_string(&out));
    buffer_free(&out);
    return topology;
}

Test(topology_loader, the_job_has_its_defaults) {
    topology_t *topology = load("[checkpoint]\ndir = 'state'\n" SOURCE, NULL);
    const plan_t *plan = topology->plan;
    cr_assert_str_eq(plan->name, "my_job");
    cr_assert(plan->parallelism == 1 && plan->chain && !plan->dead_letters);
    cr_assert(plan->drain_timeout == 10 * SECOND && plan->checkpoint_interval == SECOND);
    cr_assert_str_eq(plan->checkpoint_dir, arena_printf(&topology->arena, "%s/state", topology->document.folder));
    cr_assert_eq(plan->checkpoint_dir[0], '/');
    topology_destroy(&topology);
}

Test(topology_loader, each_node_has_one_result_and_a_built_in_stream_is_made_once) {
    topology_t *topology = load("[sinks.a]\ntype = 'stdout'\nfrom = ['q', 'TICKS']\n"
                                "[sinks.b]\ntype = 'stdout'\nfrom = '_dead_letters'\n"
                                "[sinks.c]\ntype = 'stdout'\nfrom = '_DEAD_LETTERS'\n"
                                "[queries.q]\nsql = 'SELECT * FROM ticks WHERE value > 1'\n" SOURCE,
                                NULL);
    const plan_t *plan = topology->plan;
    static const char *const owners[] = {"a", "b", "c", "q", "ticks", "_dead_letters", NULL};
    for (const char *const *owner = owners; *owner; owner++) {
        size_t results = 0;
        for (size_t i = 0; i < plan->node_count; i++)
            results += plan->nodes[i]->is_result && strcmp(plan->nodes[i]->owner, *owner) == 0;
        cr_assert_eq(results, 1, "%s", *owner);
    }
    cr_assert(plan_find_result(plan, "a")->traits & OPERATOR_SINK);
    cr_assert_eq(plan->dead_letters->consumer_count, 2);
    cr_assert_null(plan_find_result(plan, "_health"));
    topology_destroy(&topology);
}

static bool define_without_sinks(const topology_hooks_t *hooks, node_t *node) {
    (void)hooks;
    return node->kind == &sink_kind ? sink_node_read_input(node) != NULL : node->kind->define(node);
}

Test(topology_loader, a_replaced_sink_needs_none_of_its_own_keys) {
    const topology_hooks_t hooks = {.define = define_without_sinks};
    topology_t *topology = load(SOURCE "[sinks.a]\ntype = 'file'\nfrom = 'ticks'\npath = '${NOT_SET_HERE}'", &hooks);
    cr_assert_eq(topology->plan->node_count, 1);
    cr_assert_eq(topology->document.finding_count, 0);
    topology_destroy(&topology);
}

Test(topology_loader, every_option_has_help_and_a_default_that_it_accepts) {
    arena_t arena = {0};
    keys_t keys = keys_list(&arena);
    for (size_t i = 0; i < keys.count; i++) {
        for (const option_t *option = keys.groups[i].options; option && option->name; option++) {
            cr_assert(option->help && *option->help, "%s", option->name);
            if (!option->fallback)
                continue;
            bool is_bare = option->type == OPTION_BOOL || option->type == OPTION_INTEGER;
            document_t document = {.arena = &arena, .name = "", .folder = "/"};
            document_parse(&document, text_of(arena_printf(&arena, is_bare ? "k = %s" : "k = '%s'", option->fallback)));
            section_t section = section_of(&document, document.root, "", "");
            pairs_t field = {0};
            setting_read(&section, option, document.root->items, &field);
            cr_assert_eq(document.error_count, 0, "%s", option->name);
        }
    }
    arena_free(&arena);
}

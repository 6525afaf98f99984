#include "config/cluster_keys.h"

#include "operators/kafka/cluster/names.h"
#include "operators/kafka/cluster/spec.h"

#define KEY(field, kind) .name = #field, .type = (kind), .offset = offsetof(cluster_spec_t, field)

const option_t cluster_options[] = {
    KAFKA_OPTIONS(cluster_spec_t),
    {KEY(standby, OPTION_INTEGER), .fallback = "0", .min = "0", .max = "8",
     .help = "How many other members keep a warm copy of each partition's state."},
    {KEY(partitions, OPTION_INTEGER), .min = "1", .max = "1024",
     .help = "How many parts the work is cut into, which is fixed at the job's first start. The default is the most "
             "partitions that a source's topic then has."},
    {KEY(group, OPTION_STRING),
     .help = "The consumer group, which also begins the name of each internal topic. The default is `tocsin.JOB`."},
    {KEY(replication, OPTION_INTEGER), .min = "1", .max = "32",
     .help = "The replication factor with which internal topics are created. The default is the brokers'."},
    {KEY(session_timeout, OPTION_DURATION), .fallback = "10s", .min = "1s", .max = "30m",
     .help = "How long the group waits for a silent member. Brokers refuse less than 6s unless they are set to allow "
             "it."},
    {KEY(tick, OPTION_DURATION), .min = "10ms", .max = "1m",
     .help = "How often a partition tells its time to those that it has no rows for. The default is 25ms for each "
             "partition, and at least 200ms."},
    {KEY(max_message, OPTION_SIZE), .fallback = "32MiB", .min = "1MiB", .max = "90MiB",
     .help = "The largest message of an internal topic, and so the largest stored entry or repartitioned row."},
    {0},
};

void cluster_keys_read(topology_t *topology, toml_t *value) {
    if (value->kind != TOML_TABLE) {
        document_error(&topology->document, value->key_at, "'cluster' is a section: [cluster], then brokers = \"...\"");
        return;
    }
    cluster_spec_t *spec = ARENA_NEW(&topology->arena, cluster_spec_t, 1);
    section_t section = section_of(&topology->document, value, "cluster", "[cluster]");
    if (section_read(&section, &(option_set_t){cluster_options, spec}, 1))
        kafka_keys_check(&spec->kafka, cluster_reserved_settings, &section.problems);
    if (spec->group && !cluster_group_is_valid(spec->group))
        problems_error(&section.problems, "group", PROBLEM_WHOLE,
                       "'group' begins topics' names, so it is 1 to %d letters, digits, '.', '_' and '-'",
                       CLUSTER_LONGEST_GROUP);
    if (topology->extensions)
        document_error(&topology->document, value->key_at,
                       "[cluster] needs the tocsin program: a job inside another program cannot be a member");
    // Tests and backtests run the whole job in one process.
    if (!topology->hooks)
        topology->plan->cluster = spec;
}

void cluster_keys_settle(topology_t *topology) {
    plan_t *plan = topology->plan;
    cluster_spec_t *spec = plan->cluster;
    if (!spec)
        return;
    if (plan->checkpoint_keep > 0) {
        section_t top = section_of(&topology->document, topology->document.root, "", "the job");
        section_t section = section_of(top.document, section_find(&top, "checkpoint"), "checkpoint", "[checkpoint]");
        problems_error(&section.problems, "keep", PROBLEM_WHOLE,
                       "'keep' does not go with [cluster], whose state is in Kafka and has no savepoints");
    }
    if (!spec->group)
        spec->group = cluster_default_group(plan->arena, plan->name);
    spec->changelog = arena_printf(plan->arena, "%s.changelog", spec->group);
}

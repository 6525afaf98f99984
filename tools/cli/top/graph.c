#include "tools/cli/top/graph.h"

#include "tools/cli/top/terminal.h"

#include <stdlib.h>

// Deeper nodes are not indented further, which leaves room for their names.
enum { DEEPEST = 5 };

typedef struct {
    const stats_t *stats;
    arena_t *arena;
    size_t *parents; // Of each node. A root's is the count of nodes.
    graph_row_t *rows;
    size_t count;
} tree_t;

static size_t parent_of(const stats_t *stats, size_t node) {
    const strings_t *inputs = &stats->nodes[node].inputs;
    for (size_t earlier = node; earlier-- > 0;)
        for (size_t i = 0; i < inputs->count; i++)
            if (strcmp(inputs->items[i], stats->nodes[earlier].name) == 0)
                return earlier;
    return stats->node_count;
}

static size_t next_child(const tree_t *self, size_t parent, size_t from) {
    while (from < self->stats->node_count && self->parents[from] != parent)
        from++;
    return from;
}

static void add_children(tree_t *self, size_t parent, const char *indent, int depth) {
    size_t none = self->stats->node_count;
    for (size_t child = next_child(self, parent, 0), next = 0; child < none; child = next) {
        next = next_child(self, parent, child + 1);
        const char *twig = next < none ? terminal_glyph("├ ", "+ ") : terminal_glyph("└ ", "` ");
        const char *trunk = next < none ? terminal_glyph("│", "|") : " ";
        self->rows[self->count++] = (graph_row_t){child, depth ? arena_printf(self->arena, "%s%s", indent, twig) : ""};
        bool indents = depth > 0 && depth < DEEPEST;
        add_children(self, child, indents ? arena_printf(self->arena, "%s%s", indent, trunk) : indent, depth + 1);
    }
}

graph_row_t *graph_as_tree(const stats_t *stats, arena_t *arena) {
    tree_t tree = {.stats = stats,
                   .arena = arena,
                   .parents = ARENA_NEW(arena, size_t, stats->node_count),
                   .rows = ARENA_NEW(arena, graph_row_t, stats->node_count)};
    for (size_t i = 0; i < stats->node_count; i++)
        tree.parents[i] = parent_of(stats, i);
    add_children(&tree, stats->node_count, "", 0);
    return tree.rows;
}

static int compare_rows(const void *left_p, const void *right_p, void *weights_p) {
    const double *weights = weights_p;
    size_t left = ((const graph_row_t *)left_p)->node, right = ((const graph_row_t *)right_p)->node;
    int order = (weights[left] < weights[right]) - (weights[left] > weights[right]);
    return order ? order : (left > right) - (left < right);
}

graph_row_t *graph_by_weight(const stats_t *stats, const double *weights, arena_t *arena) {
    graph_row_t *rows = ARENA_NEW(arena, graph_row_t, stats->node_count);
    for (size_t i = 0; i < stats->node_count; i++)
        rows[i] = (graph_row_t){i, ""};
    qsort_r(rows, stats->node_count, sizeof(*rows), compare_rows, (void *)weights);
    return rows;
}

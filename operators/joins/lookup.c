// A stream joined to reference data, which is indexed by the keys or else by network.
#include "operators/expr/strings/network.h"
#include "operators/joins/pairing.h"
#include "operators/joins/row_index.h"
#include "runtime/log.h"
#include "runtime/memory.h"

#include <stdlib.h>

enum { ADDRESS_BITS = 128 };

typedef struct {
    join_spec_t spec;
    const reference_t *reference;
    const expr_t *address; // Over the left columns, if the index is by network.
    int network;           // A right column.
} lookup_config_t;

// A key of one string or integer that cannot be NULL is its own bytes.
typedef enum { KEY_PACKED, KEY_TEXT, KEY_INTEGER } key_form_t;

typedef struct {
    const lookup_config_t *config;
    pairing_t pairing;
    reference_feed_t *feed;
    row_index_t index;
    key_form_t key_form;
    int key_columns[2]; // Of each side, unless the key is packed.
    buffer_t key;
    uint8_t prefixes[ADDRESS_BITS + 1]; // The lengths that the table has, longest first.
    size_t prefix_count;
} lookup_t;

typedef struct {
    address_t address;
    uint8_t prefix;
} network_key_t;

typedef enum { PROBE_NO_MATCH, PROBE_MATCHED, PROBE_FAILED } probe_t;

static key_form_t key_form_of(const join_spec_t *spec, const schema_t *left) {
    if (spec->left_keys.count != 1 || (spec->null_safe && spec->null_safe[0]))
        return KEY_PACKED;
    const type_t *type = left->fields[spec->left_keys.indexes[0]].type;
    return type_is_text(type) ? KEY_TEXT : type_is_integral(type) ? KEY_INTEGER : KEY_PACKED;
}

// False if the row can match no other.
static inline bool key_of(lookup_t *self, size_t side, const value_t *row, text_t *key_p) {
    if (self->key_form != KEY_PACKED) {
        const value_t *value = &row[self->key_columns[side]];
        *key_p = self->key_form == KEY_TEXT ? (text_t){value->text, value->size}
                                            : (text_t){(const char *)&value->integer, sizeof value->integer};
        return !value->null;
    }
    if (!pairing_can_match(&self->pairing, side, row))
        return false;
    key_of_row(&self->key, self->pairing.schemas[side], row, pairing_keys(&self->pairing, side));
    *key_p = buffer_text(&self->key);
    return true;
}

static text_t network_key(network_key_t *key, address_t address, int prefix) {
    for (int i = 0; i < ADDRESS_BITS / 8; i++) {
        int kept = prefix - 8 * i;
        address.bytes[i] &= kept >= 8 ? 0xff : kept <= 0 ? 0 : (uint8_t)(0xff00 >> kept);
    }
    *key = (network_key_t){address, (uint8_t)prefix};
    return (text_t){(const char *)key, sizeof *key};
}

static void index_networks(lookup_t *self, reference_rows_t table) {
    bool has_prefix[ADDRESS_BITS + 1] = {false};
    log_limit_t limit = {0};
    for (size_t i = table.count; i-- > 0;) {
        value_t text = table.rows[i][self->config->network];
        address_t address;
        int prefix = 0;
        if (text.null)
            continue;
        if (!network_parse(value_as_text(text), &address, &prefix)) {
            log_limited(&limit, LOG_LEVEL_WARNING, self->config->reference->name,
                        "'%.*s' is not a network, and matches no address", TEXT_ARGS(value_as_text(text)));
            continue;
        }
        network_key_t key;
        row_index_add(&self->index, network_key(&key, address, prefix), table.rows[i]);
        has_prefix[prefix] = true;
    }
    self->prefix_count = 0;
    for (int prefix = ADDRESS_BITS; prefix >= 0; prefix--)
        if (has_prefix[prefix])
            self->prefixes[self->prefix_count++] = (uint8_t)prefix;
}

static void build_index(lookup_t *self) {
    reference_rows_t table = reference_feed_rows(self->feed);
    row_index_reset(&self->index, table.count);
    if (self->config->address) {
        index_networks(self, table);
        return;
    }
    text_t key;
    for (size_t i = table.count; i-- > 0;)
        if (key_of(self, SIDE_RIGHT, table.rows[i], &key))
            row_index_add(&self->index, key, table.rows[i]);
}

static bool needs_one_match(const lookup_t *self) {
    return self->config->spec.kind == JOIN_SEMI || self->config->spec.kind == JOIN_ANTI;
}

__attribute__((always_inline)) static inline probe_t probe(lookup_t *self, const row_link_t *link,
                                                           const record_t *record, probe_t so_far) {
    pairing_t *pairing = &self->pairing;
    for (; link; link = link->next) {
        pairing_set(pairing, SIDE_RIGHT, link->row);
        if (pairing->spec->condition && !pairing_test(pairing, SIDE_LEFT, record)) {
            if (pairing->eval.failed)
                return PROBE_FAILED;
            continue;
        }
        so_far = PROBE_MATCHED;
        if (needs_one_match(self))
            break;
        context_emit(pairing->ctx, &(record_t){pairing->row, record->time, record->arrival});
    }
    return so_far;
}

__attribute__((noinline)) static probe_t probe_networks(lookup_t *self, const record_t *record) {
    eval_t *eval = &self->pairing.eval;
    eval_begin(eval, record->values, record->arrival);
    value_t text = expr_run(self->config->address, eval);
    if (eval->failed) {
        context_reject_row(self->pairing.ctx, REJECT_EVALUATE, eval->error, self->pairing.schemas[SIDE_LEFT],
                           record->values);
        return PROBE_FAILED;
    }
    address_t address;
    probe_t result = PROBE_NO_MATCH;
    if (text.null || !address_parse(value_as_text(text), &address))
        return result;
    for (size_t i = 0; i < self->prefix_count && result != PROBE_FAILED; i++) {
        network_key_t key;
        result =
            probe(self, row_index_find(&self->index, network_key(&key, address, self->prefixes[i])), record, result);
    }
    return result;
}

static void on_record(void *object, size_t port, const record_t *record) {
    (void)port;
    lookup_t *self = object;
    pairing_t *pairing = &self->pairing;
    pairing_set(pairing, SIDE_LEFT, record->values);
    probe_t result = PROBE_NO_MATCH;
    text_t key;
    if (self->config->address)
        result = probe_networks(self, record);
    else if (key_of(self, SIDE_LEFT, record->values, &key))
        result = probe(self, row_index_find(&self->index, key), record, result);

    join_kind_t kind = pairing->spec->kind;
    if ((result == PROBE_MATCHED && kind == JOIN_SEMI) || (result == PROBE_NO_MATCH && kind == JOIN_ANTI)) {
        context_emit(pairing->ctx, record);
    } else if (result == PROBE_NO_MATCH && kind == JOIN_LEFT) {
        pairing_set(pairing, SIDE_RIGHT, NULL);
        context_emit(pairing->ctx, &(record_t){pairing->row, record->time, record->arrival});
    }
}

static void on_poll(void *object) {
    lookup_t *self = object;
    if (reference_feed_poll(self->feed))
        build_index(self);
}

static void *open_lookup(const plan_node_t *node, context_t *ctx, tocsin_error_t *err) {
    const lookup_config_t *config = node->config;
    reference_feed_t *feed = reference_feed_new(config->reference, ctx, err);
    if (!feed)
        return NULL;
    const join_spec_t *spec = &config->spec;
    const schema_t *left = node->inputs[0].from->schema;
    lookup_t *self = memory_zalloc(1, sizeof *self);
    self->config = config;
    self->feed = feed;
    self->key_form = key_form_of(spec, left);
    if (self->key_form != KEY_PACKED) {
        self->key_columns[SIDE_LEFT] = spec->left_keys.indexes[0];
        self->key_columns[SIDE_RIGHT] = spec->right_keys.indexes[0];
    }
    pairing_init(&self->pairing, spec, left, config->reference->result->schema, ctx);
    build_index(self);
    return self;
}

static void close_lookup(void *object) {
    lookup_t *self = object;
    row_index_free(&self->index);
    reference_feed_destroy(&self->feed);
    pairing_free(&self->pairing);
    buffer_free(&self->key);
    free(self);
}

static const operator_t lookup_operator = {
    .name = "lookup", .open = open_lookup, .close = close_lookup, .record = on_record, .poll = on_poll};

// A conjunct cidr_match(expression of the left columns, right column).
static const expr_t *find_cidr_match(arena_t *arena, const expr_t *condition, size_t left_width, size_t width) {
    if (expr_is_call(condition, "and")) {
        const expr_t *found = NULL;
        for (size_t i = 0; i < condition->arg_count && !found; i++)
            found = find_cidr_match(arena, condition->args[i], left_width, width);
        return found;
    }
    if (!expr_is_call(condition, "cidr_match") || condition->args[1]->kind != EXPR_COLUMN ||
        (size_t)condition->args[1]->index < left_width)
        return NULL;
    bool *used = ARENA_NEW(arena, bool, width);
    expr_mark_columns(condition->args[0], used);
    return memchr(used + left_width, true, width - left_width) ? NULL : condition;
}

plan_node_t *lookup_plan(plan_t *plan, const char *owner, const plan_node_t *left, const reference_t *right,
                         const join_spec_t *spec) {
    arena_t *arena = plan->arena;
    size_t left_width = left->schema->field_count;
    lookup_config_t *config = ARENA_NEW(arena, lookup_config_t, 1);
    *config = (lookup_config_t){.spec = *spec, .reference = right};
    const expr_t *match = NULL;
    if (spec->condition && spec->left_keys.count == 0)
        match = find_cidr_match(arena, spec->condition, left_width, left_width + right->result->schema->field_count);
    if (match) {
        config->address = match->args[0];
        config->network = match->args[1]->index - (int)left_width;
    }
    plan_node_t *node = plan_add(plan, owner, &lookup_operator, config, spec->schema);
    plan_connect(plan, node, left);
    node->traits |= OPERATOR_READS_TABLE;
    node->copies = plan_copy_leading(plan, left_width, spec->schema);
    const char *access = spec->left_keys.count ? "indexed by key"
                         : match               ? "indexed by network"
                                               : "scanned for each row";
    node->detail = arena_printf(arena, "%s, %s; %s", right->name, access,
                                pairing_describe(arena, spec, left->schema, right->result->schema));
    node->bound =
        right->watched.count || right->mirrors.count ? "the table, and a second copy while it reloads" : "the table";
    return node;
}

#include "runtime/log.h"
#include "runtime/state/stored.h"
#include "tests/support/suite.h"

static const operator_t over = {.name = "over"};
static const operator_t group = {.name = "group"};
static const operator_t file = {.name = "file"};

static arena_t arena;
static plan_t *plan;
static store_t *store;
static bool (*write_to_memory)(store_t *self, const batch_t *batch, tocsin_error_t *err);
static int writes;
static uint64_t epoch;
static tocsin_error_t error;

static bool count_write(store_t *self, const batch_t *batch, tocsin_error_t *err) {
    writes++;
    return write_to_memory(self, batch, err);
}

static void add(const char *owner, const operator_t *op, const char *signature) {
    plan_add(plan, owner, op, NULL, NULL)->signature = signature;
}

// Adopts the nodes added since the last call.
static bool adopt(const char *reset) {
    writes = 0;
    bool ok = stored_adopt(store, plan, (strings_t){&reset, reset != NULL}, &epoch, &error);
    plan = plan_new(&arena, "job");
    return ok;
}

static void commit(batch_t *batch) {
    cr_assert(store->write(store, batch, &error));
    batch_free(batch);
}

static bool has_state(const char *node) {
    buffer_t key = {0};
    buffer_t value = {0};
    bool found = false;
    stored_key(&key, node, STORED_OWN);
    cr_assert(store->get(store, buffer_text(&key), &value, &found, &error));
    buffer_free(&key);
    buffer_free(&value);
    return found;
}

// A job that has run to epoch 7. One node's name begins with another's.
static void set_up(void) {
    log_set_level(LOG_LEVEL_WARNING);
    store = store_memory_new();
    write_to_memory = store->write;
    store->write = count_write;
    plan = plan_new(&arena, "job");
    add("auth", &file, NULL);
    add("failures", &over, "keys (ip); count(*)");
    add("failures", &over, "keys (user); max(n)");
    epoch = 1;
    cr_assert(adopt(NULL) && epoch == 0 && writes == 1);
    batch_t batch = {0};
    batch_put(&batch, TEXT("auth/file\0o"), TEXT("1"));
    batch_put(&batch, TEXT("failures/over\0o"), TEXT("1"));
    batch_put(&batch, TEXT("failures/over2\0o"), TEXT("1"));
    stored_seal(&batch, 7);
    commit(&batch);
}

static void tear_down(void) {
    store_destroy(&store);
    arena_free(&arena);
}

SUITE(stored_state);
#define STORED_TEST(name) Test(stored_state, name, .init = set_up, .fini = tear_down)

static void expect_refusal(const char *reset, tocsin_code_t code, const char *part) {
    cr_assert_not(adopt(reset));
    cr_assert_eq(writes, 0);
    cr_assert_eq(error.code, code);
    cr_assert_not_null(strstr(error.message, part), "%s", error.message);
}

STORED_TEST(the_same_nodes_in_another_order_write_nothing) {
    add("failures", &over, "keys (ip); count(*)");
    add("failures", &over, "keys (user); max(n)");
    add("auth", &file, NULL);
    cr_assert(adopt(NULL));
    cr_assert_eq(writes, 0);
    cr_assert_eq(epoch, 7);
}

STORED_TEST(nodes_that_are_gone_lose_their_state_with_or_without_a_signature) {
    add("failures", &over, "keys (ip); count(*)");
    add("added", &group, "keys (); sum(n)");
    cr_assert(adopt(NULL), "%s", error.message);
    cr_assert(writes == 1 && epoch == 7);
    cr_assert(has_state("failures/over") && !has_state("failures/over2") && !has_state("auth/file"));
    add("added", &group, "keys (); min(n)");
    expect_refusal(NULL, TOCSIN_ERROR_STATE, "'added'");
}

STORED_TEST(a_changed_signature_is_refused_with_both_versions_and_the_remedy) {
    add("failures", &over, "keys (host); count(*)");
    expect_refusal(NULL, TOCSIN_ERROR_STATE, "was [keys (ip); count(*)] and is now [keys (host); count(*)]");
    cr_assert_str_eq(strstr(error.message, "--reset-state"), "--reset-state failures");
}

STORED_TEST(trading_one_stateful_operator_for_another_is_refused) {
    add("failures", &group, "keys (ip); windows");
    expect_refusal(NULL, TOCSIN_ERROR_STATE, "is now [keys (ip); windows]");
}

STORED_TEST(long_signatures_show_their_difference_and_leave_room_for_the_remedy) {
    add("wide", &over, arena_printf(&arena, "%2000s%2000s", "sum(a)", ""));
    cr_assert(adopt(NULL));
    add("wide", &over, arena_printf(&arena, "%2000s%2000s", "sum(b)", ""));
    expect_refusal(NULL, TOCSIN_ERROR_STATE, "--reset-state wide");
    cr_assert(strstr(error.message, "sum(a)") && strstr(error.message, "sum(b)"));
}

STORED_TEST(a_reset_discards_all_of_that_owner_and_records_the_new_signature) {
    for (int run = 0; run < 2; run++) {
        add("auth", &file, NULL);
        add("failures", &over, "keys (host); count(*)");
        add("failures", &over, "keys (user); max(n)");
        cr_assert(adopt(run == 0 ? "failures" : NULL), "%s", error.message);
        cr_assert_eq(writes, run == 0);
        cr_assert(has_state("auth/file") && !has_state("failures/over") && !has_state("failures/over2"));
    }
}

STORED_TEST(a_source_can_be_reset) {
    add("auth", &file, NULL);
    cr_assert(adopt("auth"));
    cr_assert_not(has_state("auth/file"));
}

STORED_TEST(an_unknown_name_to_reset_gets_the_nearest) {
    add("failures", &over, "keys (ip); count(*)");
    expect_refusal("failurs", TOCSIN_ERROR_USAGE, "no node 'failurs'; did you mean 'failures'?");
}

STORED_TEST(a_newer_format_is_refused) {
    batch_t batch = {0};
    batch_put(&batch, TEXT("\0format"), TEXT("\x02"));
    commit(&batch);
    expect_refusal(NULL, TOCSIN_ERROR_STATE, "format 2, from a newer release");
}

STORED_TEST(a_store_that_lost_a_part_of_its_header_is_not_taken_for_a_new_one) {
    const text_t keys[] = {TEXT("auth/file\0s"), TEXT("\0epoch"), TEXT("\0format")};
    const char *parts[] = {"its signature of 'auth/file'", "its epoch", "its format"};
    for (size_t i = 0; i < 3; i++) {
        batch_t batch = {0};
        batch_delete(&batch, keys[i]);
        commit(&batch);
        expect_refusal(NULL, TOCSIN_ERROR_STATE, parts[i]);
    }
}

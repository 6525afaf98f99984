#include "operators/kafka/cluster/scribe.h"

#include "operators/kafka/cluster/postings.h"
#include "runtime/crash_point.h"
#include "runtime/text/units.h"

#include <sys/random.h>
#include <syslog.h>

enum { SLICE_MS = 100, PAUSE_MS = 10, QUESTION_MS = 2000, COMMIT_MS = 15000 };
// What Kafka's framing adds to a message, and more.
enum { FRAMING_SIZE = 256 };
// A step that takes longer is begun again by a new scribe, with a warning.
#define PATIENCE (60 * SECOND)
#define QUIET_WAIT (5 * SECOND)

typedef struct known_topic {
    const char *name;
    rd_kafka_topic_t *handle;
    bool is_here; // A source's topic may be in another Kafka cluster.
} known_topic_t;

static void on_delivery(rd_kafka_t *handle, const rd_kafka_message_t *message, void *opaque) {
    (void)handle;
    scribe_t *self = ((kafka_client_t *)opaque)->owner;
    if (message->err)
        atomic_compare_exchange_strong(&self->undelivered, &(int){0}, message->err);
    else if (message->_private)
        self->sealed_at = message->offset;
}

static known_topic_t *add_topic(scribe_t *self, const char *name) {
    self->topics = arena_grow(&self->arena, self->topics, self->topic_count, sizeof *self->topics);
    known_topic_t *topic = &self->topics[self->topic_count++];
    *topic = (known_topic_t){arena_string(&self->arena, text_of(name)),
                             rd_kafka_topic_new(self->client.handle, name, NULL), true};
    return topic;
}

bool scribe_open(scribe_t *self, const cluster_spec_t *spec, const shard_t *shard, tocsin_error_t *err) {
    *self = (scribe_t){.spec = spec, .shard = shard, .client.owner = self, .lock = PTHREAD_MUTEX_INITIALIZER};
    self->client.is_quiet = true;
    self->consumed = rd_kafka_topic_partition_list_new(0);
    const kafka_setting_t settings[] = {
        {"transactional.id", arena_printf(&self->arena, "%s.%zu", spec->group, shard->index), NULL},
        // So that it is told the high watermark, not the last stable offset.
        {"isolation.level", "read_uncommitted", NULL},
        {"retry.backoff.ms", "20", NULL},
        {"queue.buffering.max.kbytes", "131072", NULL},
        {0},
    };
    rd_kafka_conf_t *conf = cluster_configure(spec, RD_KAFKA_PRODUCER, settings, err);
    if (conf)
        rd_kafka_conf_set_dr_msg_cb(conf, on_delivery);
    if (!cluster_open_client(spec, &self->client, RD_KAFKA_PRODUCER, conf, err)) {
        self->health = SCRIBE_REFUSED;
        return false;
    }
    self->changelog = add_topic(self, spec->changelog)->handle;
    for (size_t i = 0; i < spec->hops.count; i++)
        add_topic(self, spec->hops.items[i]);
    return true;
}

void scribe_close(scribe_t *self) {
    // Readers wait at an open transaction, and the next owner may be long in coming.
    if (self->is_in_transaction && self->health != SCRIBE_OUSTED)
        rd_kafka_error_destroy(rd_kafka_abort_transaction(self->client.handle, QUESTION_MS));
    // Otherwise librdkafka advises a flush of what is meant to be dropped.
    if (self->client.handle)
        rd_kafka_set_log_level(self->client.handle, LOG_ERR);
    for (size_t i = 0; i < self->topic_count; i++)
        if (self->topics[i].handle)
            rd_kafka_topic_destroy(self->topics[i].handle);
    kafka_client_close(&self->client);
    if (self->consumed)
        rd_kafka_topic_partition_list_destroy(self->consumed);
    arena_free(&self->arena);
}

static bool is_fencing(rd_kafka_resp_err_t code) {
    return code == RD_KAFKA_RESP_ERR__FENCED || code == RD_KAFKA_RESP_ERR_PRODUCER_FENCED ||
           code == RD_KAFKA_RESP_ERR_INVALID_PRODUCER_EPOCH;
}

static bool suffer(scribe_t *self, const char *step, rd_kafka_resp_err_t code, tocsin_error_t *err) {
    rd_kafka_resp_err_t fatal = rd_kafka_fatal_error(self->client.handle, NULL, 0);
    code = fatal ? fatal : self->undelivered ? (rd_kafka_resp_err_t)self->undelivered : code;
    bool has_lapsed = shard_has_lapsed(self->shard);
    bool is_lasting = cluster_is_denial(code) || code == RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT ||
                      code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE || code == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE;
    self->health = has_lapsed || is_fencing(code) ? SCRIBE_OUSTED : is_lasting ? SCRIBE_REFUSED : SCRIBE_TROUBLED;
    return tocsin_error_set(err, TOCSIN_ERROR_RUN, "cannot %s, with topic %s and transactional.id %s.%zu: %s", step,
                            self->spec->changelog, self->spec->group, self->shard->index,
                            has_lapsed ? "the partition may be another member's by now" : rd_kafka_err2str(code));
}

// One try, of bounded length, at something that can be tried again. NULL is success.
typedef rd_kafka_error_t *try_t(scribe_t *self, void *argument);

static bool is_passing(const rd_kafka_error_t *error) {
    return rd_kafka_error_is_retriable(error) || rd_kafka_error_code(error) == RD_KAFKA_RESP_ERR__RETRY;
}

static bool persist(scribe_t *self, const char *step, try_t *try, void *argument, tocsin_error_t *err) {
    int64_t began_at = clock_read(CLOCK_MONOTONIC), warn_after = QUIET_WAIT;
    rd_kafka_resp_err_t code = RD_KAFKA_RESP_ERR__TIMED_OUT;
    for (int64_t waited = 0; !shard_has_lapsed(self->shard) && waited < PATIENCE;
         waited = clock_read(CLOCK_MONOTONIC) - began_at) {
        rd_kafka_error_t *error = try(self, argument);
        if (!error)
            return true;
        bool may_pass = is_passing(error) && !rd_kafka_fatal_error(self->client.handle, NULL, 0);
        code = may_pass ? code : rd_kafka_error_code(error);
        if (may_pass && waited >= warn_after) {
            const char *cause = rd_kafka_error_string(error);
            kafka_client_log(&self->client, LOG_LEVEL_WARNING, "waiting for Kafka, to %s (transactional.id %s.%zu)%s%s",
                             step, self->spec->group, self->shard->index, *cause ? ": " : "", cause);
            warn_after = TIME_NEVER;
        }
        rd_kafka_error_destroy(error);
        if (!may_pass)
            break;
        rd_kafka_poll(self->client.handle, PAUSE_MS);
    }
    return suffer(self, step, code, err);
}

static rd_kafka_error_t *again_unless(bool is_done) {
    return is_done ? NULL : rd_kafka_error_new(RD_KAFKA_RESP_ERR__RETRY, NULL);
}

// Also spares the first message to the topic a wait of up to a second.
static rd_kafka_resp_err_t look_up(scribe_t *self, const known_topic_t *topic) {
    const rd_kafka_metadata_t *metadata = NULL;
    rd_kafka_resp_err_t code = topic->handle
                                   ? rd_kafka_metadata(self->client.handle, 0, topic->handle, &metadata, QUESTION_MS)
                                   : RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION;
    if (code)
        return code;
    code = metadata->topic_cnt == 1 ? metadata->topics[0].err : RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    rd_kafka_metadata_destroy(metadata);
    return code;
}

static rd_kafka_error_t *try_look_up(scribe_t *self, void *topic) {
    rd_kafka_resp_err_t code = look_up(self, topic);
    if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART || cluster_is_denial(code))
        return rd_kafka_error_new(code, NULL);
    return again_unless(!code);
}

bool scribe_connect(scribe_t *self, tocsin_error_t *err) {
    for (size_t i = 0; i < self->topic_count; i++) {
        const char *step = arena_printf(&self->arena, "find %s", self->topics[i].name);
        if (!persist(self, step, try_look_up, &self->topics[i], err))
            return false;
    }
    return true;
}

static bool ask_offset(scribe_t *self, int64_t which, int64_t *offset_p) {
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, self->spec->changelog, (int32_t)self->shard->index)->offset = which;
    bool ok = !rd_kafka_offsets_for_times(self->client.handle, list, QUESTION_MS) && !list->elems[0].err &&
              list->elems[0].offset >= 0;
    if (ok)
        *offset_p = list->elems[0].offset;
    rd_kafka_topic_partition_list_destroy(list);
    return ok;
}

bool scribe_measure(scribe_t *self, int64_t *low_p, int64_t *high_p) {
    rd_kafka_poll(self->client.handle, 0);
    return ask_offset(self, RD_KAFKA_OFFSET_BEGINNING, low_p) && ask_offset(self, RD_KAFKA_OFFSET_END, high_p);
}

static rd_kafka_error_t *try_init(scribe_t *self, void *nothing) {
    (void)nothing;
    return rd_kafka_init_transactions(self->client.handle, SLICE_MS);
}

static rd_kafka_error_t *try_measure(scribe_t *self, void *argument) {
    int64_t **ends = argument;
    return again_unless(scribe_measure(self, ends[0], ends[1]));
}

bool scribe_fence(scribe_t *self, int64_t *low_p, int64_t *high_p, tocsin_error_t *err) {
    return persist(self, "fence the last owner", try_init, NULL, err) &&
           persist(self, "find the changelog's end", try_measure, (int64_t *[]){low_p, high_p}, err);
}

typedef struct {
    rd_kafka_topic_t *topic;
    int32_t partition;
    text_t key, value; // Either may have no data.
    bool is_seal;
} letter_t;

static rd_kafka_error_t *try_produce(scribe_t *self, void *argument) {
    const letter_t *letter = argument;
    if (rd_kafka_produce(letter->topic, letter->partition, RD_KAFKA_MSG_F_COPY, (void *)letter->value.data,
                         letter->value.size, letter->key.data, letter->key.size, letter->is_seal ? self : NULL) == 0)
        return NULL;
    rd_kafka_resp_err_t code = rd_kafka_last_error();
    return rd_kafka_error_new(code == RD_KAFKA_RESP_ERR__QUEUE_FULL ? RD_KAFKA_RESP_ERR__RETRY : code, NULL);
}

static bool send_letter(scribe_t *self, letter_t letter, tocsin_error_t *err) {
    return persist(self, "send a checkpoint", try_produce, &letter, err);
}

static known_topic_t *find_topic(scribe_t *self, const char *name) {
    for (size_t i = 0; i < self->topic_count; i++)
        if (strcmp(self->topics[i].name, name) == 0)
            return &self->topics[i];
    known_topic_t *topic = add_topic(self, name);
    rd_kafka_resp_err_t code = look_up(self, topic);
    topic->is_here = topic->handle && code != RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART && !cluster_is_denial(code);
    return topic;
}

static bool check_size(scribe_t *self, const batch_change_t *change, const posting_t *posting, tocsin_error_t *err) {
    int64_t size = (int64_t)(change->key.size + change->value.size) + FRAMING_SIZE;
    if (size <= self->spec->max_message)
        return true;
    self->health = SCRIBE_REFUSED;
    text_t name = posting ? text_of(posting->topic) : change->key;
    return tocsin_error_set(err, TOCSIN_ERROR_RUN,
                            "%s '%.*s' takes %s, which is over max_message under [cluster] (%s). Raise that, and "
                            "max.message.bytes of the internal topics",
                            posting ? "a message for the topic" : "an entry in the state of",
                            (int)strnlen(name.data, name.size), name.data, size_label(size).text,
                            size_label(self->spec->max_message).text);
}

static void set_offset(rd_kafka_topic_partition_list_t *list, const posting_t *posting) {
    rd_kafka_topic_partition_t *item = rd_kafka_topic_partition_list_find(list, posting->topic, posting->partition);
    item = item ? item : rd_kafka_topic_partition_list_add(list, posting->topic, posting->partition);
    item->offset = time_max(item->offset, posting->offset);
}

static bool send_change(scribe_t *self, const batch_change_t *change, rd_kafka_topic_partition_list_t *offsets,
                        tocsin_error_t *err) {
    posting_t posting;
    bool is_entry = !posting_read(change, &posting);
    self->entries_sent += is_entry;
    if (is_entry)
        return check_size(self, change, NULL, err) &&
               send_letter(self,
                           (letter_t){self->changelog, (int32_t)self->shard->index, change->key,
                                      change->deletes ? (text_t){0} : change->value, false},
                           err);
    const known_topic_t *topic = find_topic(self, posting.topic);
    if (posting.kind == POSTING_MESSAGE)
        return check_size(self, change, &posting, err) &&
               send_letter(self, (letter_t){topic->handle, posting.partition, .value = posting.message}, err);
    if (topic->is_here && posting.offset >= 0)
        set_offset(offsets, &posting);
    return true;
}

static bool send_seal(scribe_t *self, const seal_t *seal, tocsin_error_t *err) {
    buffer_t value = {0};
    seal_pack(&value, seal);
    self->sealed_at = -1;
    bool ok = send_letter(
        self, (letter_t){self->changelog, (int32_t)self->shard->index, SEAL_KEY, buffer_text(&value), true}, err);
    buffer_free(&value);
    return ok;
}

// With no generation, so that a rebalance cannot refuse them: the transactional id does the fencing.
static rd_kafka_error_t *try_offsets(scribe_t *self, void *offsets) {
    rd_kafka_consumer_group_metadata_t *group = rd_kafka_consumer_group_metadata_new(self->spec->group);
    rd_kafka_error_t *error = rd_kafka_send_offsets_to_transaction(self->client.handle, offsets, group, QUESTION_MS);
    rd_kafka_consumer_group_metadata_destroy(group);
    return error;
}

static rd_kafka_error_t *try_flush(scribe_t *self, void *nothing) {
    (void)nothing;
    bool is_flushed = !rd_kafka_flush(self->client.handle, SLICE_MS);
    return self->undelivered ? rd_kafka_error_new(self->undelivered, NULL) : again_unless(is_flushed);
}

static rd_kafka_error_t *try_begin(scribe_t *self, void *nothing) {
    (void)nothing;
    rd_kafka_error_t *error = rd_kafka_begin_transaction(self->client.handle);
    self->is_in_transaction = !error;
    self->entries_sent = 0;
    return error;
}

// Never resumed: librdkafka aborts the process if a resumed commit times out early, as when its thread is kept waiting.
static rd_kafka_error_t *try_commit(scribe_t *self, void *nothing) {
    (void)nothing;
    self->is_in_transaction = false;
    rd_kafka_error_t *error = rd_kafka_commit_transaction(self->client.handle, COMMIT_MS);
    if (!error || !is_passing(error))
        return error;
    rd_kafka_error_destroy(error);
    return rd_kafka_error_new(RD_KAFKA_RESP_ERR__TIMED_OUT, NULL);
}

// Changes alone would be taken for the whole state.
static bool check_continuity(scribe_t *self, const seal_t *last, tocsin_error_t *err) {
    if (!last->lineage || self->sealed_at < 0 || self->sealed_at - self->entries_sent > last->offset)
        return true;
    self->health = SCRIBE_TROUBLED;
    return tocsin_error_set(err, TOCSIN_ERROR_RUN, "the topic %s has lost checkpoints that it had committed",
                            self->spec->changelog);
}

static int64_t draw_lineage(void) {
    uint64_t bits = 0;
    if (getrandom(&bits, sizeof bits, 0) != sizeof bits)
        bits = (uint64_t)clock_read(CLOCK_REALTIME) << 2;
    return (int64_t)(bits >> 1 | 1);
}

static void note_consumed(scribe_t *self, const batch_change_t *changes, size_t count) {
    pthread_mutex_lock(&self->lock);
    posting_t posting;
    // Postings' keys begin with a NUL, and so come early.
    for (size_t i = 0; i < count && (!changes[i].key.size || !*changes[i].key.data); i++)
        if (posting_read(&changes[i], &posting) && posting.kind == POSTING_CONSUMED && posting.offset > 0)
            set_offset(self->consumed, &posting);
    pthread_mutex_unlock(&self->lock);
}

bool scribe_commit(scribe_t *self, const batch_change_t *changes, size_t count, seal_t *seal, tocsin_error_t *err) {
    seal_t next = {.lineage = seal->lineage ? seal->lineage : draw_lineage(), .serial = seal->serial + 1};
    rd_kafka_topic_partition_list_t *offsets = rd_kafka_topic_partition_list_new(0);
    bool ok = persist(self, "begin a transaction", try_begin, NULL, err);
    for (size_t i = 0; ok && i < count; i++)
        ok = send_change(self, &changes[i], offsets, err);
    ok = ok && send_seal(self, &next, err) &&
         (!offsets->cnt || persist(self, "commit the group's offsets", try_offsets, offsets, err)) &&
         persist(self, "send a checkpoint", try_flush, NULL, err) && check_continuity(self, seal, err);
    rd_kafka_topic_partition_list_destroy(offsets);
    if (!ok)
        return false;
    crash_point("changelog-sent");
    if (!persist(self, "commit a checkpoint", try_commit, NULL, err))
        return false;
    crash_point("changelog-committed");
    // A broker gives no offset for a repeat of what it already has. An earlier one costs a rebuild at worst.
    next.offset = time_max(self->sealed_at, seal->offset);
    *seal = next;
    note_consumed(self, changes, count);
    return true;
}

static rd_kafka_resp_err_t delete_records(scribe_t *self, const rd_kafka_topic_partition_list_t *ends) {
    rd_kafka_t *handle = self->client.handle;
    rd_kafka_AdminOptions_t *options = rd_kafka_AdminOptions_new(handle, RD_KAFKA_ADMIN_OP_DELETERECORDS);
    rd_kafka_AdminOptions_set_request_timeout(options, QUESTION_MS, NULL, 0);
    rd_kafka_AdminOptions_set_operation_timeout(options, QUESTION_MS / 2, NULL, 0);
    rd_kafka_DeleteRecords_t *order = rd_kafka_DeleteRecords_new(ends);
    rd_kafka_queue_t *queue = rd_kafka_queue_new(handle);
    rd_kafka_DeleteRecords(handle, &order, 1, options, queue);
    rd_kafka_event_t *answer = rd_kafka_queue_poll(queue, 3 * QUESTION_MS);
    rd_kafka_resp_err_t code = answer ? rd_kafka_event_error(answer) : RD_KAFKA_RESP_ERR__TIMED_OUT;
    const rd_kafka_topic_partition_list_t *results =
        code ? NULL : rd_kafka_DeleteRecords_result_offsets(rd_kafka_event_DeleteRecords_result(answer));
    for (int i = 0; results && !code && i < results->cnt; i++)
        code = results->elems[i].err;
    rd_kafka_event_destroy(answer);
    rd_kafka_queue_destroy(queue);
    rd_kafka_DeleteRecords_destroy(order);
    rd_kafka_AdminOptions_destroy(options);
    return code;
}

void scribe_trim(scribe_t *self) {
    pthread_mutex_lock(&self->lock);
    rd_kafka_topic_partition_list_t *ends = self->consumed;
    self->consumed = rd_kafka_topic_partition_list_new(0);
    pthread_mutex_unlock(&self->lock);
    rd_kafka_resp_err_t code = ends->cnt ? delete_records(self, ends) : RD_KAFKA_RESP_ERR_NO_ERROR;
    if (code)
        kafka_client_log(&self->client, LOG_LEVEL_WARNING,
                         "cannot delete what has been read of the topic %s, which grows meanwhile: %s",
                         ends->elems[0].topic, rd_kafka_err2str(code));
    rd_kafka_topic_partition_list_destroy(ends);
}

#include "operators/kafka/cluster/postings.h"

#include <endian.h>

// Then the kind, the partition, the offset, and the topic with its NUL.
#define PREFIX TEXT("\0post")

enum { PARTITION_AT = 1, OFFSET_AT = PARTITION_AT + 4, TOPIC_AT = OFFSET_AT + 8 };

void posting_add(context_t *ctx, const posting_t *posting) {
    uint32_t partition = htobe32((uint32_t)posting->partition);
    uint64_t offset = htobe64((uint64_t)posting->offset);
    buffer_t key = {0};
    buffer_append_text(&key, PREFIX);
    buffer_append_char(&key, (char)posting->kind);
    buffer_append(&key, &partition, sizeof partition);
    buffer_append(&key, &offset, sizeof offset);
    buffer_append(&key, posting->topic, strlen(posting->topic) + 1);
    batch_put(context_epoch_batch(ctx), buffer_text(&key), posting->message);
    buffer_free(&key);
}

bool posting_read(const batch_change_t *change, posting_t *posting) {
    if (!store_key_has_prefix(change->key, PREFIX))
        return false;
    const char *rest = change->key.data + PREFIX.size;
    uint32_t partition = 0;
    uint64_t offset = 0;
    memcpy(&partition, rest + PARTITION_AT, sizeof partition);
    memcpy(&offset, rest + OFFSET_AT, sizeof offset);
    *posting = (posting_t){.kind = (posting_kind_t)*rest,
                           .topic = rest + TOPIC_AT,
                           .partition = (int32_t)be32toh(partition),
                           .offset = (int64_t)be64toh(offset),
                           .message = change->value};
    return true;
}

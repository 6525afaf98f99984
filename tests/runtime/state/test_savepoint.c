#include "runtime/state/savepoint.h"

#include <criterion/criterion.h>
#include <sys/mman.h>
#include <unistd.h>

static bool collect(void *file, text_t bytes, tocsin_error_t *err) {
    (void)err;
    buffer_append_text(file, bytes);
    return true;
}

static bool add_to_batch(void *batch, text_t key, text_t value, tocsin_error_t *err) {
    (void)err;
    batch_put(batch, key, value);
    return true;
}

static buffer_t save(const batch_t *contents) {
    tocsin_error_t err;
    buffer_t file = {0};
    store_t *store = store_memory_new();
    cr_assert(store->write(store, contents, &err) && savepoint_write(store, "job", collect, &file, &err));
    store_destroy(&store);
    return file;
}

static bool load(text_t file, batch_t *contents) {
    int descriptor = memfd_create("savepoint", MFD_CLOEXEC);
    cr_assert_eq(write(descriptor, file.data, file.size), (ssize_t)file.size);
    savepoint_info_t info;
    tocsin_error_t err = {0};
    bool ok = savepoint_read(descriptor, "file", &info, contents ? add_to_batch : NULL, contents, &err);
    close(descriptor);
    cr_assert_eq(err.code, ok ? TOCSIN_OK : TOCSIN_ERROR_STATE);
    return ok;
}

Test(savepoint, keeps_keys_of_any_kind_and_values_of_any_size) {
    static char large[200000];
    memset(large, 'x', sizeof large);
    batch_t before = {0}, after = {0};
    batch_put(&before, TEXT("\0unknown"), TEXT(""));
    batch_put(&before, TEXT("a\0o"), (text_t){large, sizeof large});
    batch_put(&before, TEXT("a\0o/lineage"), TEXT("\0\xff"));
    batch_put(&before, TEXT("\xff"), (text_t){large, sizeof large});
    buffer_t file = save(&before);
    cr_assert(load(buffer_text(&file), &after));
    cr_assert(text_equal(buffer_text(&before.changes), buffer_text(&after.changes)));
    batch_free(&before);
    batch_free(&after);
    buffer_free(&file);
}

Test(savepoint, every_flipped_bit_and_every_cut_is_refused) {
    batch_t contents = {0};
    batch_put(&contents, TEXT("key"), TEXT("value"));
    buffer_t file = save(&contents);
    unsigned char *bytes = (unsigned char *)file.data;
    for (size_t at = 0; at < file.size; at++) {
        cr_assert_not(load((text_t){file.data, at}, NULL), "cut at %zu", at);
        for (unsigned bit = 1; bit < 256; bit *= 2) {
            bytes[at] ^= bit;
            cr_assert_not(load(buffer_text(&file), NULL), "byte %zu", at);
            bytes[at] ^= bit;
        }
    }
    cr_assert(load(buffer_text(&file), NULL));
    batch_free(&contents);
    buffer_free(&file);
}

#include "runtime/key.h"
#include "runtime/pack.h"
#include "tests/support/suite.h"

SUITE(key_spelling);

Test(key_spelling, a_string_of_any_size_is_written_as_messagepack_writes_it) {
    char letters[300];
    memset(letters, 'x', sizeof letters);
    buffer_t key = {0}, packed = {0};
    for (size_t size = 0; size <= sizeof letters; size++) {
        key_append(&key, &type_string, value_text((text_t){letters, size}));
        pack_string(&packed, (text_t){letters, size});
        cr_assert(text_equal(buffer_text(&key), buffer_text(&packed)), "of %zu bytes", size);
    }
    buffer_free(&key);
    buffer_free(&packed);
}

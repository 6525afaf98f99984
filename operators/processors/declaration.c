// What a processor's code says of itself, checked.
#include "operators/processors/processor.h"

#include "runtime/text/ddl.h"

#include <inttypes.h>

#define REFUSE(err, ...) tocsin_error_set(err, TOCSIN_ERROR_USAGE, __VA_ARGS__)

enum { FIRST_ABI = 1 };

bool processor_check_abi(const void *symbol, size_t size, tocsin_error_t *err) {
    // It may be some other object, of any size and alignment.
    tocsin_processor_t code = {.abi = TOCSIN_PROCESSOR_ABI};
    memcpy(&code, symbol, size < sizeof code ? size : sizeof code);
    if (code.abi > TOCSIN_PROCESSOR_ABI)
        return REFUSE(err,
                      "it was built for ABI %" PRIu32 ", and this release runs up to ABI %d; upgrade Tocsin, or build "
                      "it against this release's headers",
                      code.abi, TOCSIN_PROCESSOR_ABI);
    if (code.abi < FIRST_ABI)
        return REFUSE(err, "its `abi` is %" PRIu32 ", and the oldest is %d; set it to TOCSIN_PROCESSOR_ABI", code.abi,
                      FIRST_ABI);
    if (size < sizeof code)
        return REFUSE(err, "it is not a tocsin_processor_t");
    if (!code.row)
        return REFUSE(err, "it has no `row` callback");
    return !code.map_key_type == !code.map_value_type ||
           REFUSE(err, "it must declare both `map_key_type` and `map_value_type`, or neither");
}

static bool read_type(const char *member, const char *ddl, arena_t *arena, const type_t **type_p, tocsin_error_t *err) {
    if (!ddl)
        return true;
    size_t at = 0;
    bool ok = (*type_p = ddl_parse_type(text_of(ddl), &at, arena, err)) != NULL;
    if (ok && ddl[at + strspn(ddl + at, " \t\r\n")])
        ok = REFUSE(err, "expected one type; put several fields in a STRUCT<...>");
    // `tocsin state` shows it in a map in a row.
    if (ok && type_depth(*type_p) + 2 > TYPE_MAX_DEPTH)
        ok = REFUSE(err, "it nests too deep");
    return ok || tocsin_error_wrap(err, "its `%s` is \"%.200s\"", member, ddl);
}

bool processor_read_types(processor_spec_t *spec, arena_t *arena, tocsin_error_t *err) {
    const tocsin_processor_t *code = spec->code;
    return read_type("value_type", code->value_type, arena, &spec->value, err) &&
           read_type("map_key_type", code->map_key_type, arena, &spec->map_key, err) &&
           read_type("map_value_type", code->map_value_type, arena, &spec->map_value, err);
}

// Processors that the embedding program has compiled in.
#include "operators/processors/processor.h"

#include "tools/lib/call.h"
#include "tools/lib/setup.h"

static const char *keep(arena_t *arena, const char *string) {
    return string ? arena_string(arena, text_of(string)) : NULL;
}

static registered_processor_t *copy_of(const tocsin_processor_t *code, void *data, arena_t *arena) {
    registered_processor_t *copy = ARENA_NEW(arena, registered_processor_t, 1);
    *copy = (registered_processor_t){*code, data};
    copy->code.value_type = keep(arena, code->value_type);
    copy->code.map_key_type = keep(arena, code->map_key_type);
    copy->code.map_value_type = keep(arena, code->map_value_type);
    size_t count = 0;
    while (code->options && code->options[count])
        count++;
    const char **options = ARENA_NEW(arena, const char *, count + 1);
    for (size_t i = 0; i < count; i++)
        options[i] = keep(arena, code->options[i]);
    copy->code.options = options;
    return copy;
}

tocsin_code_t tocsin_setup_processor(tocsin_setup_t *setup, const char *name, const tocsin_processor_t *processor,
                                     void *data) {
    tocsin_code_t code = name && processor ? setup_check_open(setup, __func__) : call_fail_for_null(__func__);
    if (code != TOCSIN_OK)
        return code;
    arena_t *arena = &setup->extensions.arena;
    tocsin_error_t err;
    if (!processor_check_abi(processor, sizeof *processor, &err) ||
        !processor_read_types(&(processor_spec_t){.code = processor}, arena, &err))
        return call_fail(TOCSIN_ERROR_USAGE, "cannot register the processor '%s': %s", name, err.message);
    if (!extensions_add(&setup->extensions, EXTENSION_PROCESSOR, name, copy_of(processor, data, arena)))
        return call_fail(TOCSIN_ERROR_USAGE, "a processor named '%s' is registered already", name);
    return TOCSIN_OK;
}

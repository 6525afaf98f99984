#include "operators/expr/groups.h"

#include <zlib.h>

static value_t apply_crc32(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call, (void)eval;
    return value_integer((int64_t)crc32(0, (const Bytef *)args[0].text, args[0].size));
}

const function_t encoding_functions[] = {
    {"crc32", NULL, "(bytes BINARY) BIGINT", "The CRC-32 checksum.", .apply = apply_crc32, .never_fails = true},
    {0},
};

// The code of the encoding functions, by the file that holds it. Their table is in encodings.c.
#pragma once

#include "operators/expr/strings/kit.h"

// encodings.c
void encoding_write_hex(text_t bytes, bool upper, buffer_t *out);

// digests.c
function_apply_t digest_md5, digest_sha1, digest_sha2, digest_crc32;
function_run_t digest_murmur3, digest_xxhash64;
function_bind_t digest_bind_hash;

// charsets.c
function_apply_t charset_encode, charset_decode, charset_is_utf8, charset_make_utf8, charset_validate_utf8;
function_bind_t charset_bind;

// Digests of bytes, and Spark's hashes of values.
#include "operators/expr/coerce.h"
#include "operators/expr/strings/encodings.h"

#include <endian.h>
#include <math.h>
#include <openssl/evp.h>
#include <xxhash.h>
#include <zlib.h>

enum { SPARK_SEED = 42 };

typedef enum { DIGEST_MD5, DIGEST_SHA1, DIGEST_SHA224, DIGEST_SHA256, DIGEST_SHA384, DIGEST_SHA512, DIGESTS } digest_t;

// Made at first use, so that a job with no digest never starts OpenSSL.
typedef struct {
    EVP_MD *algorithms[DIGESTS];
    EVP_MD_CTX *contexts[DIGESTS];
} digester_t;

static void free_digester(void *block) {
    digester_t *self = block;
    for (size_t i = 0; i < DIGESTS; i++) {
        EVP_MD_CTX_free(self->contexts[i]);
        EVP_MD_free(self->algorithms[i]);
    }
    OPENSSL_thread_stop();
}

static value_t digest(digest_t kind, value_t bytes, eval_t *eval) {
    static const char *const names[DIGESTS] = {"MD5", "SHA1", "SHA224", "SHA256", "SHA384", "SHA512"};
    digester_t *self = eval_cache(eval, names, sizeof *self, free_digester);
    if (!self->contexts[kind]) {
        self->contexts[kind] = EVP_MD_CTX_new();
        // These protect nothing, so a system in FIPS mode may use any provider that it has.
        self->algorithms[kind] = EVP_MD_fetch(NULL, names[kind], "-fips");
    }
    EVP_MD_CTX *context = self->contexts[kind];
    unsigned char sum[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    if (!context || !self->algorithms[kind] || !EVP_DigestInit_ex2(context, self->algorithms[kind], NULL) ||
        !EVP_DigestUpdate(context, bytes.text, bytes.size) || !EVP_DigestFinal_ex(context, sum, &size))
        return eval_fail(eval, "this system's OpenSSL cannot compute %s", names[kind]);
    buffer_t *out = eval_buffer(eval);
    encoding_write_hex((text_t){(const char *)sum, size}, false, out);
    return result_text(out, eval);
}

value_t digest_md5(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call;
    return digest(DIGEST_MD5, args[0], eval);
}

value_t digest_sha1(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call;
    return digest(DIGEST_SHA1, args[0], eval);
}

value_t digest_sha2(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call;
    switch (args[1].integer) {
    case 224:
        return digest(DIGEST_SHA224, args[0], eval);
    case 0:
    case 256:
        return digest(DIGEST_SHA256, args[0], eval);
    case 384:
        return digest(DIGEST_SHA384, args[0], eval);
    case 512:
        return digest(DIGEST_SHA512, args[0], eval);
    default:
        return VALUE_NULL;
    }
}

value_t digest_crc32(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call, (void)eval;
    return value_integer((int64_t)crc32(0, (const Bytef *)args[0].text, args[0].size));
}

static uint32_t murmur3_mix(uint32_t hash, uint32_t word) {
    word *= 0xcc9e2d51;
    hash ^= (word << 15 | word >> 17) * 0x1b873593;
    return (hash << 13 | hash >> 19) * 5 + 0xe6546b64;
}

// Spark departs from MurmurHash3 in the bytes after the last whole word: each counts as a word, with its sign.
static uint64_t murmur3(const void *data, size_t size, uint64_t seed) {
    const signed char *bytes = data;
    uint32_t hash = (uint32_t)seed;
    size_t at = 0;
    for (uint32_t word; at + sizeof word <= size; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        hash = murmur3_mix(hash, le32toh(word));
    }
    for (; at < size; at++)
        hash = murmur3_mix(hash, (uint32_t)(int32_t)bytes[at]);
    hash ^= (uint32_t)size;
    hash = (hash ^ hash >> 16) * 0x85ebca6b;
    hash = (hash ^ hash >> 13) * 0xc2b2ae35;
    return hash ^ hash >> 16;
}

typedef uint64_t hasher_t(const void *data, size_t size, uint64_t seed);

// Each value's hash is the seed of the next, and a NULL is passed over.
static uint64_t hash_value(const type_t *type, value_t value, hasher_t *hasher, uint64_t seed) {
    if (value.null)
        return seed;
    if (type_is_text(type))
        return hasher(value.text, value.size, seed);
    if (type_is_nested(type)) {
        for (size_t i = 0; i < value.size; i++)
            seed = hash_value(type_of_item(type, i), value.items[i], hasher, seed);
        return seed;
    }
    if (type->kind == TYPE_DOUBLE && (value.real == 0 || isnan(value.real)))
        value.real = value.real == 0 ? 0 : NAN;
    uint64_t bits = htole64((uint64_t)value.integer);
    bool narrow =
        type->kind == TYPE_BOOLEAN || type->kind == TYPE_INT || type->kind == TYPE_DATE || type->kind == TYPE_MONTHS;
    return hasher(&bits, narrow ? 4 : 8, seed);
}

static uint64_t hash_arguments(const expr_t *call, hasher_t *hasher, eval_t *eval) {
    uint64_t hash = SPARK_SEED;
    for (size_t i = 0; i < call->arg_count; i++)
        hash = hash_value(call->args[i]->type, expr_run(call->args[i], eval), hasher, hash);
    return hash;
}

value_t digest_murmur3(const expr_t *call, eval_t *eval) {
    return value_integer((int32_t)hash_arguments(call, murmur3, eval));
}

value_t digest_xxhash64(const expr_t *call, eval_t *eval) {
    return value_integer((int64_t)hash_arguments(call, XXH64, eval));
}

bool digest_bind_hash(expr_t *call, arena_t *arena, expr_error_t *err) {
    for (size_t i = 0; i < call->arg_count; i++)
        if (!coerce_check_ordered(call, call->args[i]->type, arena, err))
            return false;
    return true;
}

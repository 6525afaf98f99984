// Bytes and numbers written in other bases.
#include "operators/expr/strings/encodings.h"

#include "operators/expr/groups.h"
#include "runtime/text/number.h"
#include "runtime/text/render.h"
#include "runtime/text/scan.h"

// Spark writes base64 as MIME does, in lines of 76 letters.
enum { BYTES_PER_LINE = 57 };

static const char upper_digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";

void encoding_write_hex(text_t bytes, bool upper, buffer_t *out) {
    const char *digits = upper ? upper_digits : "0123456789abcdef";
    char *next = buffer_reserve(out, 2 * bytes.size);
    for (size_t i = 0; i < bytes.size; i++) {
        *next++ = digits[(unsigned char)bytes.data[i] >> 4];
        *next++ = digits[bytes.data[i] & 15];
    }
    out->size += 2 * bytes.size;
}

static value_t apply_hex(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call;
    buffer_t *out = eval_buffer(eval);
    encoding_write_hex(value_as_text(args[0]), true, out);
    return result_text(out, eval);
}

// An odd count of digits has a 0 put before it.
static bool read_hex(text_t text, buffer_t *out) {
    unsigned byte = 0;
    for (size_t at = 0; at < text.size; at++) {
        if (byte_digit(text.data[at]) > 15)
            return false;
        byte = byte << 4 | byte_digit(text.data[at]);
        if ((text.size - at) % 2)
            buffer_append_char(out, (char)byte);
    }
    return true;
}

static value_t apply_unhex(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call;
    buffer_t *out = eval_buffer(eval);
    return read_hex(value_as_text(args[0]), out) ? result_text(out, eval) : VALUE_NULL;
}

static value_t apply_base64(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call;
    buffer_t *out = eval_buffer(eval);
    for (text_t rest = value_as_text(args[0]); rest.size;) {
        render_base64(scan_take(&rest, rest.size < BYTES_PER_LINE ? rest.size : BYTES_PER_LINE), out);
        buffer_append_string(out, rest.size ? "\r\n" : "");
    }
    return result_text(out, eval);
}

// -1 for a byte outside the alphabet.
static int base64_digit(char byte) {
    if (scan_is_letter(byte))
        return byte >= 'a' ? byte - 'a' + 26 : byte - 'A';
    return scan_is_digit(byte) ? byte - '0' + 52 : byte == '+' ? 62 : byte == '/' ? 63 : -1;
}

// Bytes outside the alphabet are passed over; or if `strict`, only white space is. Padding is optional.
static bool read_base64(text_t text, bool strict, buffer_t *out) {
    uint32_t bits = 0;
    size_t digits = 0, padding = 0;
    for (size_t at = 0; at < text.size; at++) {
        int digit = base64_digit(text.data[at]);
        if (text.data[at] == '=') {
            padding++;
        } else if (digit < 0 ? strict && !scan_is_space(text.data[at]) : padding > 0) {
            return false;
        } else if (digit >= 0) {
            bits = bits << 6 | (uint32_t)digit;
            if (++digits % 4 != 1)
                buffer_append_char(out, (char)(bits >> (8 - 2 * (digits % 4)) % 8));
        }
    }
    return digits % 4 != 1 && (!padding || (digits % 4 && digits % 4 + padding >= 4));
}

static value_t apply_unbase64(const expr_t *call, const value_t *args, eval_t *eval) {
    buffer_t *out = eval_buffer(eval);
    return read_base64(value_as_text(args[0]), false, out) ? result_text(out, eval)
                                                           : call_reject(call, args[0], "base64", eval);
}

static value_t apply_to_binary(const expr_t *call, const value_t *args, eval_t *eval) {
    text_t text = value_as_text(args[0]), format = call_text(call, args, 1, TEXT("hex"));
    buffer_t *out = eval_buffer(eval);
    if (text_is(format, "hex"))
        return read_hex(text, out) ? result_text(out, eval) : call_reject(call, args[0], "hexadecimal", eval);
    if (text_is(format, "base64"))
        return read_base64(text, true, out) ? result_text(out, eval) : call_reject(call, args[0], "base64", eval);
    if (text_is(format, "utf-8") || text_is(format, "utf8"))
        return args[0];
    return call_reject(call, value_text(format), "'hex', 'base64' or 'utf-8'", eval);
}

static value_t in_base(uint64_t number, uint64_t base, bool minus, eval_t *eval) {
    char digits[65];
    size_t start = sizeof digits;
    do
        digits[--start] = upper_digits[number % base];
    while (number /= base);
    if (minus)
        digits[--start] = '-';
    return eval_text(eval, (text_t){digits + start, sizeof digits - start});
}

static value_t apply_hex_number(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call;
    return in_base((uint64_t)args[0].integer, 16, false, eval);
}

static value_t apply_bin(const expr_t *call, const value_t *args, eval_t *eval) {
    (void)call;
    return in_base((uint64_t)args[0].integer, 2, false, eval);
}

// It reads up to the first byte that is no digit. The result is unsigned unless the base to write in is negative.
static value_t apply_conv(const expr_t *call, const value_t *args, eval_t *eval) {
    text_t rest = text_trim(value_as_text(args[0]));
    uint64_t from = (uint64_t)args[1].integer, to = integer_magnitude(args[2].integer), number = 0;
    if (!rest.size || from < 2 || from > 36 || to < 2 || to > 36)
        return VALUE_NULL;
    bool minus = scan_char(&rest, '-');
    for (size_t at = 0; at < rest.size && byte_digit(rest.data[at]) < from; at++)
        if (__builtin_mul_overflow(number, from, &number) ||
            __builtin_add_overflow(number, byte_digit(rest.data[at]), &number))
            return call_reject(call, args[0], "within 64 bits", eval);
    bool high = number > INT64_MAX;
    if (args[2].integer < 0)
        return in_base(high ? -number : number, to, minus || high, eval);
    return in_base(!minus ? number : high ? UINT64_MAX : -number, to, false, eval);
}

const function_t encoding_functions[] = {
    {"md5", NULL, "(bytes BINARY) STRING", "The MD5 digest, in hexadecimal.", .apply = digest_md5},
    {"sha1", "sha", "(bytes BINARY) STRING", "The SHA-1 digest, in hexadecimal.", .apply = digest_sha1},
    {"sha2", NULL, "(bytes BINARY, bits INT) STRING",
     "The SHA-2 digest of 224, 256, 384 or 512 bits, in hexadecimal. NULL for another length.", .apply = digest_sha2},
    {"crc32", NULL, "(bytes BINARY) BIGINT", "The CRC-32 checksum.", .apply = digest_crc32, .never_fails = true},
    {"hash", NULL, "(value ANY, other ANY...) INT", "Spark's 32-bit Murmur3 hash of the values.", .run = digest_murmur3,
     .bind = digest_bind_hash, .never_fails = true},
    {"xxhash64", NULL, "(value ANY, other ANY...) BIGINT", "Spark's 64-bit xxHash of the values.",
     .run = digest_xxhash64, .bind = digest_bind_hash, .never_fails = true},
    {"base64", NULL, "(bytes BINARY) STRING", "In base64, in lines of 76 letters.", .apply = apply_base64},
    {"unbase64", NULL, "(str STRING) BINARY", "Decodes base64, and passes over other characters.",
     .apply = apply_unbase64},
    {"hex", NULL, "(n BIGINT) STRING", "The number in hexadecimal, as 64 bits without a sign.",
     .apply = apply_hex_number, .never_fails = true},
    {"hex", NULL, "(str STRING) STRING", "The bytes of the string in hexadecimal.", .apply = apply_hex},
    {"hex", NULL, "(bytes BINARY) STRING", "The bytes in hexadecimal.", .apply = apply_hex},
    {"unhex", NULL, "(str STRING) BINARY", "Decodes hexadecimal. NULL for other text.", .apply = apply_unhex},
    {"bin", NULL, "(n BIGINT) STRING", "The number in binary, as 64 bits without a sign.", .apply = apply_bin,
     .never_fails = true},
    {"conv", NULL, "(number STRING, from_base INT, to_base INT) STRING",
     "Rewrites a number between bases from 2 to 36. A negative to_base keeps the sign.", .apply = apply_conv},
    {"to_binary", NULL, "(str STRING, format STRING?) BINARY",
     "Decodes 'hex', which is the default, 'base64' or 'utf-8'. Bad text fails the row.", .apply = apply_to_binary},
    {"try_to_binary", NULL, "(str STRING, format STRING?) BINARY", "As to_binary, or NULL.", .apply = apply_to_binary},
    {"encode", NULL, "(str STRING, charset STRING) BINARY",
     "The bytes in UTF-8, US-ASCII, ISO-8859-1, UTF-16, UTF-16BE, UTF-16LE or UTF-32.", .apply = charset_encode,
     .bind = charset_bind},
    {"decode", NULL, "(bytes BINARY, charset STRING) STRING", "Undoes encode. Malformed bytes fail the row.",
     .apply = charset_decode, .bind = charset_bind},
    {"is_valid_utf8", NULL, "(bytes BINARY) BOOLEAN", "Whether the bytes are UTF-8.", .apply = charset_is_utf8,
     .never_fails = true},
    {"make_valid_utf8", NULL, "(bytes BINARY) STRING", "With U+FFFD for whatever is not UTF-8.",
     .apply = charset_make_utf8},
    {"validate_utf8", NULL, "(bytes BINARY) STRING", "The bytes as a string. If they are not UTF-8, the row fails.",
     .apply = charset_validate_utf8},
    {"try_validate_utf8", NULL, "(bytes BINARY) STRING", "As validate_utf8, or NULL.", .apply = charset_validate_utf8,
     .never_fails = true},
    {0},
};

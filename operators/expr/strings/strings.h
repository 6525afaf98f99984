// The code of the string functions, by the file that holds it. Their table is in strings.c.
#pragma once

#include "operators/expr/strings/kit.h"

// slicing.c
// SQL's substring, in characters or else in bytes.
text_t string_slice(text_t text, int64_t position, int64_t length, bool binary);
function_apply_t string_trim, string_ltrim, string_rtrim, string_substring, string_left, string_right,
    string_substring_index, string_split_part;

// searching.c
// The number of characters.
size_t string_count(text_t text);
function_apply_t string_length, string_octet_length, string_bit_length, string_ascii, string_contains,
    string_starts_with, string_ends_with, string_instr, string_find_in_set, string_luhn_check;
function_run_t string_locate;

// building.c
function_apply_t string_concat, string_repeat, string_space, string_lpad, string_rpad, string_reverse, string_chr;
function_run_t string_concat_ws, string_elt;
function_bind_t string_bind_concat, string_bind_concat_ws, string_bind_reverse;

// rewriting.c
function_apply_t string_replace, string_translate, string_overlay, string_quote;
function_run_t string_mask;

// likeness.c
function_apply_t string_levenshtein, string_soundex;

// printf.c
function_run_t string_format;
function_bind_t string_bind_format;

// decimals.c
function_apply_t string_format_number, string_format_number_as;
function_bind_t string_bind_format_number_as;

// urls.c
function_apply_t string_url_encode, string_url_decode, string_parse_url;

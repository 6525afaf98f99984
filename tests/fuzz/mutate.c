// `mutate TARGET RUNS SAVED SEED...` runs a target on each seed, and then on RUNS mutations of them, which are the same
// every time. After a fault the file SAVED holds the input. With no arguments it lists the targets.
#include "tests/fuzz/target.h"

#include "runtime/memory.h"
#include "runtime/text/number.h"

#include <assert.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static _Noreturn void die(const char *path) {
    perror(path);
    exit(2);
}

static text_t read_seed(const char *path, arena_t *arena) {
    int file = open(path, O_RDONLY);
    off_t size = file < 0 ? -1 : lseek(file, 0, SEEK_END);
    if (size < 0)
        die(path);
    char *data = arena_alloc(arena, (size_t)size);
    if (pread(file, data, (size_t)size, 0) != size)
        die(path);
    close(file);
    return (text_t){data, (size_t)size};
}

static text_t draw_slice(text_t text, size_t longest, uint64_t *dice_p) {
    text = text_after(text, dice_roll(dice_p, text.size + 1));
    text.size = dice_roll(dice_p, (text.size < longest ? text.size : longest) + 1);
    return text;
}

// Replaces a slice, which may be empty, with nothing, a byte, an awkward token or a slice of `donor`.
static text_t edit(text_t text, text_t donor, uint64_t *dice_p, arena_t *arena) {
    static const char *const tokens[] = {"\"",   "'", "\\", "\n", "\r", " ",    ",",          "(",
                                         "[",    "{", "-",  "0",  "é",  "\xc3", "2147483648", "9223372036854775807",
                                         "1e999"};
    char byte = (char)dice_roll(dice_p, 256);
    text_t token = text_of(tokens[dice_roll(dice_p, COUNT_OF(tokens))]);
    const text_t choices[] = {TEXT(""), {&byte, 1}, token, draw_slice(donor, 40, dice_p)};
    text_t added = choices[dice_roll(dice_p, COUNT_OF(choices))];
    text_t removed = draw_slice(text, dice_roll(dice_p, 4) ? 1 : 40, dice_p);
    size_t before = (size_t)(removed.data - text.data), size = text.size - removed.size + added.size;
    text_t after = text_after(text, before + removed.size);
    char *data = arena_alloc(arena, size);
    memcpy(mempcpy(mempcpy(data, text.data, before), added.data, added.size), after.data, after.size);
    return (text_t){data, size};
}

// The input is saved first, since a sanitizer's exit runs no handler.
static void save_and_run(text_t input, int saved) {
    if (pwrite(saved, input.data, input.size, 0) != (ssize_t)input.size || ftruncate(saved, (off_t)input.size) != 0)
        die("saving the input");
    target_run(input);
}

static void run_all(const text_t *seeds, size_t count, int64_t runs, int saved) {
    assert(count);
    uint64_t dice = 0;
    for (size_t i = 0; i < count; i++)
        save_and_run(seeds[i], saved);
    for (int64_t run = 0; run < runs; run++) {
        arena_t arena = {0};
        text_t input = seeds[dice_roll(&dice, count)];
        for (size_t edits = 1 + dice_roll(&dice, 3); edits; edits--)
            input = edit(input, seeds[dice_roll(&dice, count)], &dice, &arena);
        save_and_run(input, saved);
        arena_free(&arena);
    }
}

int main(int argc, char **argv) {
    enum { FIRST_SEED = 4 };
    if (argc == 1) {
        for (size_t i = 0; target_name(i); i++)
            puts(target_name(i));
        return 0;
    }
    int64_t runs = 0;
    if (argc <= FIRST_SEED || !integer_parse(text_of(argv[2]), &runs)) {
        fputs("usage: mutate [TARGET RUNS SAVED SEED...]\n", stderr);
        return 2;
    }
    target_choose(argv[1]);
    arena_t arena = {0};
    size_t count = (size_t)(argc - FIRST_SEED);
    text_t *seeds = ARENA_NEW(&arena, text_t, count);
    for (size_t i = 0; i < count; i++)
        seeds[i] = read_seed(argv[FIRST_SEED + i], &arena);
    int saved = open(argv[3], O_WRONLY | O_CREAT, 0644);
    if (saved < 0)
        die(argv[3]);
    run_all(seeds, count, runs, saved);
    close(saved);
    unlink(argv[3]);
    arena_free(&arena);
    return 0;
}

// The only C++ in the program: it copies what toml++ parsed into the tree of toml.h.
#include <algorithm>
#include <string_view>
#include <toml++/toml.h>
#include <vector>

extern "C" {
#include "config/toml.h"
}

namespace {

// toml++ recurses once for each part of a dotted key, with no limit of its own.
constexpr long MAX_DOTS_IN_LINE = 8000;
constexpr int MAX_DEPTH = 40;

class copier {
  public:
    copier(arena_t *arena, std::string_view text) : arena(arena), text(text) {
        for (size_t at = 0; at < text.size(); at++) {
            if ((text[at] & 0xC0) != 0x80)
                characters.push_back(at);
            if (text[at] == '\n')
                lines.push_back(characters.size());
        }
    }

    // toml++ counts lines and characters from one.
    size_t offset(toml::source_position position) const {
        if (!position)
            return 0;
        if (position.line > lines.size())
            return text.size();
        size_t index = lines[position.line - 1] + position.column - 1;
        return index < characters.size() ? characters[index] : text.size();
    }

    void check_dots() const {
        toml::source_index line = 1;
        long dots = 0;
        for (char byte : text) {
            line += byte == '\n';
            dots = byte == '\n' ? 0 : dots + (byte == '.');
            if (dots > MAX_DOTS_IN_LINE)
                throw toml::parse_error("this line has too many dots; break it up", toml::source_position{line, 1});
        }
    }

    void copy(const toml::node &from, toml_t *to, int depth) const {
        if (depth > MAX_DEPTH)
            throw toml::parse_error("tables and lists are nested too deeply", from.source());
        to->key_at = to->begin = offset(from.source().begin);
        to->end = std::max(to->begin, offset(from.source().end));
        if (const auto *table = from.as_table()) {
            copy_table(*table, to, depth);
        } else if (const auto *array = from.as_array()) {
            to->kind = TOML_ARRAY;
            to->items = ARENA_NEW(arena, toml_t, array->size());
            for (const toml::node &item : *array)
                copy(item, &to->items[to->count++], depth + 1);
        } else if (const auto *string = from.as_string()) {
            to->kind = TOML_STRING;
            to->string = {keep(string->get()), string->get().size()};
        } else if (const auto *integer = from.as_integer()) {
            to->kind = TOML_INTEGER;
            to->integer = integer->get();
        } else if (const auto *boolean = from.as_boolean()) {
            to->kind = TOML_BOOLEAN;
            to->integer = boolean->get();
        } else {
            to->kind = from.is_floating_point() ? TOML_FLOAT : TOML_TIME;
        }
    }

    const char *keep(std::string_view string) const {
        return arena_string(arena, {string.data(), string.size()});
    }

  private:
    void copy_table(const toml::table &table, toml_t *to, int depth) const {
        to->kind = TOML_TABLE;
        to->items = ARENA_NEW(arena, toml_t, table.size());
        for (const auto &[key, value] : table) {
            if (key.str().find('\0') != std::string_view::npos)
                throw toml::parse_error("a key cannot hold a NUL character", key.source());
            toml_t *item = &to->items[to->count++];
            copy(value, item, depth + 1);
            item->key = keep(key.str());
            item->key_at = offset(key.source().begin);
        }
        std::sort(to->items, to->items + to->count,
                  [](const toml_t &left, const toml_t &right) { return left.key_at < right.key_at; });
    }

    arena_t *arena;
    std::string_view text;
    std::vector<size_t> characters; // The offset of each.
    std::vector<size_t> lines{0};   // The index of each one's first character.
};

toml_t *parse(arena_t *arena, std::string_view text, toml_error_t *err) {
    const copier tree(arena, text);
    try {
        tree.check_dots();
        toml_t *root = ARENA_NEW(arena, toml_t, 1);
        tree.copy(toml::parse(text), root, 0);
        return root;
    } catch (const toml::parse_error &error) {
        *err = {tree.offset(error.source().begin), tree.keep(error.description())};
        return nullptr;
    }
}

} // namespace

toml_t *toml_parse(arena_t *arena, text_t text, toml_error_t *err) {
    try {
        return parse(arena, {text.data, text.size}, err);
    } catch (...) {
        *err = {0, "there is not enough memory to read the file"};
        return nullptr;
    }
}

/* See chunk.h. A function from a file is named in the recorder, and one from a string here. */
#include "runtimes/lua/chunk.h"

#include "hash.h"

#include <string.h>

enum { LONGEST_CHUNK_NAME = 128, LONGEST_CODE_SEARCHED = 64 << 10, PIECE = WALK_TEXT_SIZE - 1 };

static bool read_piece(struct walk *walk, uint64_t address, char *piece)
{
    piece[0] = '\0';
    return walk_append(walk, piece, address, PIECE);
}

bool lua_chunk_select(struct walk *walk, struct lua_chunk *chunk, uint64_t source)
{
    if (chunk->id && chunk->source == source)
        return true;
    char piece[WALK_TEXT_SIZE];
    uint64_t id = 1;
    /* Generated chunks often start alike, so all of the code counts. */
    for (size_t done = 0, length = PIECE; source && length == PIECE && done < LONGEST_CODE_SEARCHED;
         done += length) {
        if (!read_piece(walk, source + done, piece))
            return false;
        length = strlen(piece);
        id = walk_mix(id, hash_bytes(piece, length));
    }
    *chunk = (struct lua_chunk){source, id};
    return true;
}

static bool read_line(struct walk *walk, uint64_t code, uint32_t number, char *line)
{
    for (uint64_t at = code; at - code < LONGEST_CODE_SEARCHED && read_piece(walk, at, line) && line[0];) {
        if (number == 1) {
            line[strcspn(line, "\n")] = '\0';
            return true;
        }
        const char *rest = line;
        for (const char *end; number > 1 && (end = strchr(rest, '\n')); number--)
            rest = end + 1;
        at += number > 1 ? strlen(line) : (size_t)(rest - line);
    }
    return false;
}

static bool describe(struct walk *walk, const struct lua_chunk *chunk, uint64_t id, uint32_t first_line)
{
    char text[WALK_TEXT_SIZE], name[WALK_TEXT_SIZE];
    const char *unnamed = first_line ? LUA_ANONYMOUS : "(main chunk)";
    if (first_line == LUA_NO_LINE)
        first_line = 0;
    if (!chunk->source || !read_piece(walk, chunk->source, text))
        return walk_describe(walk, id, unnamed, NULL, first_line);
    if (text[0] == '@' || text[0] == '=')
        return walk_describe(walk, id, unnamed, text + 1, first_line);
    /* Any other text is the code, unless it is one word: a name that was given to `load`. */
    char file[WALK_TEXT_SIZE] = "[string";
    if (strlen(text) <= LONGEST_CHUNK_NAME && !strpbrk(text, "\n =(")) {
        walk_append_text(file, " ");
        walk_append_text(file, text);
    }
    walk_append_text(file, "]");
    bool is_named =
        first_line && read_line(walk, chunk->source, first_line, text) && lua_defined_name(text, name);
    return walk_describe(walk, id, is_named ? name : unnamed, file, first_line);
}

bool lua_chunk_push(struct walk *walk, const struct lua_chunk *chunk, uint32_t first_line,
                    struct walk_frame frame)
{
    frame.function = walk_mix(chunk->id, first_line);
    return (walk_knows(walk, frame.function) || describe(walk, chunk, frame.function, first_line)) &&
           walk_push(walk, frame);
}

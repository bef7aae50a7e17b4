/* An object's first mapping has its ELF header, and that leads to its notes. */
#include "capture/learned/build_id.h"

#include <elf.h>
#include <sys/mman.h>

enum { MOST_SEGMENTS = 32, NOTES_LIMIT = 512, HASHED_CODE = 32 * 1024 };

static void put_id(struct learned_object *object, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < MIN(2 * size, BUILD_ID_DIGITS); i++)
        object->build_id[i] = "0123456789abcdef"[bytes[i / 2] >> (i % 2 ? 0 : 4) & 15];
}

static bool read_note(struct target *target, uint64_t bias, const Elf64_Phdr *segment,
                      struct learned_object *object)
{
    uint8_t notes[NOTES_LIMIT];
    size_t size = target_read(target, bias + segment->p_vaddr, notes, MIN(segment->p_filesz, sizeof notes));
    uint64_t unit = segment->p_align == 8 ? 8 : 4;
    Elf64_Nhdr note;
    for (uint64_t at = 0; at + sizeof note <= size;) {
        memcpy(&note, notes + at, sizeof note);
        uint64_t name = at + sizeof note, id = align_up(name + note.n_namesz, unit);
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof ELF_NOTE_GNU && note.n_descsz >= 4 &&
            id + note.n_descsz <= size && !memcmp(notes + name, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU)) {
            put_id(object, notes + id, note.n_descsz);
            return true;
        }
        at = align_up(id + note.n_descsz, unit);
    }
    return false;
}

/* FNV-1a. Unlike hash_bytes, it is the same in every release. */
static uint64_t lasting_hash(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * UINT64_C(0x100000001b3);
    return hash;
}

static uint64_t hash_segment(struct target *target, uint64_t bias, const Elf64_Phdr *segment, uint64_t hash)
{
    uint8_t piece[2048];
    size_t size = MIN(segment->p_filesz, HASHED_CODE);
    for (size_t at = 0; at < size; at += sizeof piece)
        hash = lasting_hash(
            hash, piece,
            target_read(target, bias + segment->p_vaddr + at, piece, MIN(size - at, sizeof piece)));
    return hash;
}

bool object_identify(struct target *target, const struct mapping *mapping, struct learned_object *object)
{
    Elf64_Ehdr header;
    Elf64_Phdr segments[MOST_SEGMENTS];
    uint64_t start = mapping->range.start;
    if (mapping->offset || mapping->shared || mapping->path[0] != '/' ||
        !strncmp(mapping->path, "/dev/", 5) || !target_read_all(target, start, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phnum > MOST_SEGMENTS ||
        !target_read_all(target, start + header.e_phoff, segments, header.e_phnum * sizeof *segments))
        return false;
    const char *leaf = strrchr(mapping->path, '/') + 1;
    *object = (struct learned_object){0};
    for (size_t i = 0; leaf[i] && i + 1 < sizeof object->name; i++)
        object->name[i] = (char)(leaf[i] > ' ' && leaf[i] < 0x7f ? leaf[i] : '_');

    const Elf64_Phdr *end = segments + header.e_phnum, *code = NULL;
    uint64_t bias = start;
    for (const Elf64_Phdr *segment = segments; segment < end; segment++) {
        if (segment->p_type == PT_LOAD && !segment->p_offset)
            bias = start - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) && !code)
            code = segment;
    }
    for (const Elf64_Phdr *segment = segments; segment < end; segment++)
        if (segment->p_type == PT_NOTE && read_note(target, bias, segment, object))
            return true;
    if (!code)
        return false;
    uint64_t hash = lasting_hash(UINT64_C(0xcbf29ce484222325), segments, header.e_phnum * sizeof *segments);
    hash = hash_segment(target, bias, code, hash);
    put_id(object, (const uint8_t *)&hash, sizeof hash);
    return true;
}

const struct learned_object *object_find_missing(struct target *target, const struct learned *learned)
{
    unsigned missing = (1U << learned->object_count) - 1;
    struct mapping mapping = {0};
    struct learned_object object;
    target_refresh_mappings(target);
    while (missing && target_find_mapping(target, mapping.range.end, PROT_READ, &mapping)) {
        if (!object_identify(target, &mapping, &object))
            continue;
        for (size_t i = 0; i < learned->object_count; i++)
            if (!strcmp(object.build_id, learned->objects[i].build_id))
                missing &= ~(1U << i);
    }
    return missing ? &learned->objects[__builtin_ctz(missing)] : NULL;
}

/* Not every kernel lists a process's children, so each new process of the machine is asked for its parent. */
#include "cli/record/outside/family.h"

#include "cli/terminal.h"

#include <unistd.h>

static struct family_member *join(struct family *family, uint32_t pid, const struct task_stat *stat,
                                  bool follows_exec)
{
    struct family_member *member = zeroed(1, sizeof *member);
    *member =
        (struct family_member){pid, *stat, monotonic_now(), follows_exec, .target = proc_open_target(pid)};
    member->interpreters.target = member->target;
    family->sink.joined(family->sink.context, member);
    return member;
}

static void leave(struct family *family, struct family_member *member)
{
    family->sink.leaving(family->sink.context, member);
    interpreters_free(&member->interpreters);
    target_close(member->target);
    hashmap_free(&member->threads);
    free(member);
}

/* Looks at its ancestors first, if they are new too. */
static bool is_member(struct family *family, uint32_t pid)
{
    const struct hashmap_entry *known = hashmap_find(&family->known, pid);
    if (known)
        return known->number;
    must_have(hashmap_add(&family->known, pid));
    struct task_stat stat;
    if (!pid || pid == (uint32_t)getpid() || !proc_read_stat(pid, pid, &stat) || stat.has_ended ||
        (pid != family->root && !is_member(family, stat.parent)))
        return false;
    must(hashmap_put(&family->known, (struct hashmap_entry){pid, .number = true}));
    struct family_member *member = join(family, pid, &stat, false);
    must(vec_push(&family->members, member));
    family->has_root |= pid == family->root;
    return true;
}

void family_search(struct family *family)
{
    struct task_ids pids = {0};
    struct hashmap present = {0};
    proc_list_processes(&pids);
    vec_each (pid, &pids)
        must(hashmap_put(&present, (struct hashmap_entry){*pid, .number = is_member(family, *pid)}));
    hashmap_free(&family->known);
    family->known = present;
    vec_free(&pids);
}

/* Returns what is in its place now: itself, its next program, or NULL. */
static struct family_member *follow(struct family *family, struct family_member *member)
{
    uint32_t pid = member->pid;
    struct target *target = member->target;
    struct task_stat stat, before = member->stat;
    bool has_lost_memory = target && target->calls->prepare(target) == -ESRCH;
    /* After a vfork, the memory that we have opened lives on in the parent. */
    if (target && !has_lost_memory && !(before.flags & TASK_FORKED_WITHOUT_EXEC))
        return member;
    bool is_alive =
        proc_read_stat(pid, pid, &stat) && !stat.has_ended && stat.start_ticks == before.start_ticks;
    if (is_alive && !has_lost_memory && !((stat.flags ^ before.flags) & TASK_FORKED_WITHOUT_EXEC))
        return member;
    leave(family, member);
    if (is_alive)
        return join(family, pid, &stat, true);
    must(hashmap_put(&family->known, (struct hashmap_entry){pid, .number = false}));
    family->has_root &= pid != family->root;
    return NULL;
}

void family_refresh(struct family *family)
{
    size_t kept = 0;
    vec_each (member, &family->members)
        if ((family->members.items[kept] = follow(family, *member)))
            kept++;
    family->members.count = kept;
}

void family_free(struct family *family)
{
    vec_each (member, &family->members)
        leave(family, *member);
    vec_free(&family->members);
    hashmap_free(&family->known);
}

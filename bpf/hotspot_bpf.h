/* What the HotSpot steps of the unwinder need in BPF: the VM's layout, which the daemon publishes,
 * and a way to wake the daemon for code that it has not named yet. */
#pragma once

#include "bpf/seen.h"
#include "bpf/walk_bpf.h"

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, HOTSPOT_MAX_VMS);
    __type(key, struct hotspot_key);
    __type(value, struct hotspot_layout);
} hotspot_vms SEC(".maps");

WALK_FUNCTION int walk_note_transient(walk_ref ref, __u64 id) {
    struct walk_slot *slot = walk_slot(ref);
    if (slot &&
        is_first_sight(slot->walk.sample.task.start_time, id, slot->walk.sample.header.time))
        slot->walk.sample.is_urgent = true;
    return 0;
}

WALK_FUNCTION int hotspot_begin_walk(walk_ref ref) {
    struct walk_slot *slot = walk_slot(ref);
    if (!slot)
        return 0;
    const struct task_identity *task = &slot->walk.sample.task;
    struct hotspot_key key = {task->pid, task->start_time, task->exec_id};
    const struct hotspot_layout *layout =
        slot->process.has_hotspot ? bpf_map_lookup_elem(&hotspot_vms, &key) : NULL;
    slot->walk.hotspot.collections = slot->walk.hotspot.exact_sp =
        slot->walk.hotspot.layout.code_end = 0;
    if (layout) {
        slot->walk.hotspot.layout = *layout;
        walk_note_transient(ref, (__u64)task->tid << 32);
    }
    return 0;
}

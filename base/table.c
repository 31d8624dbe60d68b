#include "base/table.h"

#include <sys/auxv.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    TABLE_MIN_SLOTS = 16
};
#define TABLE_MAX_SLOTS ((size_t)1 << 31)

static uint64_t hash_seed;

__attribute__((constructor)) static void seed_hashes(void) {
    /* The kernel's random bytes also make the stack canary, so they are hashed, not copied. */
    hash_seed = XXH64((const void *)getauxval(AT_RANDOM), 16, 0);
}

static uint32_t hash_of(const Table *table, const void *key) {
    if (table->key_size == sizeof(uint64_t)) /* the hottest size: a constant lets it inline */
        return XXH3_64bits_withSeed(key, sizeof(uint64_t), hash_seed);
    return XXH3_64bits_withSeed(key, table->key_size ?: strlen(key), hash_seed);
}

/* The bits that an index does not need keep those of the hash, so that a probe seldom has to read
 * another entry's key. */
static uint32_t slot_content(const Table *table, uint32_t hash, size_t index) {
    return (hash & ~table->slot_mask) | (index + 1);
}

static size_t index_in_slot(const Table *table, size_t slot) {
    return (table->slots[slot] & table->slot_mask) - 1;
}

static bool key_equals(const Table *table, size_t index, const void *key) {
    const void *stored = table_key(table, index);
    if (table->key_size == sizeof(uint64_t)) /* the hottest size, compared without a call */
        return memcmp(stored, key, sizeof(uint64_t)) == 0;
    return table->key_size ? memcmp(stored, key, table->key_size) == 0 : streq(stored, key);
}

/* The slot that holds `key`, or the free one where it belongs. */
static size_t probe(const Table *table, const void *key, uint32_t hash) {
    size_t slot = hash & table->slot_mask;
    while (table->slots[slot] && ((table->slots[slot] ^ hash) > table->slot_mask ||
                                  !key_equals(table, index_in_slot(table, slot), key)))
        slot = (slot + 1) & table->slot_mask;
    return slot;
}

static size_t slot_of(const Table *table, const void *key) {
    return probe(table, key, hash_of(table, key));
}

static size_t stored_key_size(const Table *table) {
    return table->key_size ? table->key_size : sizeof(char *);
}

static int resize(uint8_t **items, size_t count, size_t size) {
    if (size == 0)
        return 0;
    uint8_t *resized = reallocarray(*items, count, size);
    if (!resized)
        return -ENOMEM;
    *items = resized;
    return 0;
}

static int grow(Table *table) {
    size_t slot_count = table->slots ? 2 * (table->slot_mask + 1) : TABLE_MIN_SLOTS;
    size_t capacity = slot_count / 8 * 5;
    if (slot_count > TABLE_MAX_SLOTS ||
        resize(&table->keys, capacity, stored_key_size(table)) < 0 ||
        resize(&table->values, capacity, table->value_size) < 0)
        return -ENOMEM;
    uint32_t *slots = calloc(slot_count, sizeof(*slots));
    if (!slots)
        return -ENOMEM;

    free(table->slots);
    table->slots = slots;
    table->slot_mask = slot_count - 1;
    table->capacity = capacity;
    for (size_t i = 0; i < table->count; i++) {
        uint32_t hash = hash_of(table, table_key(table, i));
        size_t slot = hash & table->slot_mask;
        while (slots[slot])
            slot = (slot + 1) & table->slot_mask;
        slots[slot] = slot_content(table, hash, i);
    }
    return 0;
}

void table_clear(Table *table) {
    for (size_t i = 0; table->key_size == 0 && i < table->count; i++)
        free(((char **)table->keys)[i]);
    free(table->keys);
    free(table->values);
    free(table->slots);
    *table = (Table){.key_size = table->key_size, .value_size = table->value_size};
}

ssize_t table_find(const Table *table, const void *key) {
    if (!table->slots)
        return -ENOENT;
    size_t slot = slot_of(table, key);
    return table->slots[slot] ? (ssize_t)index_in_slot(table, slot) : -ENOENT;
}

ssize_t table_intern(Table *table, const void *key) {
    if (!table->slots && grow(table) < 0)
        return -ENOMEM;
    uint32_t hash = hash_of(table, key);
    size_t slot = probe(table, key, hash);
    if (table->slots[slot])
        return (ssize_t)index_in_slot(table, slot);
    if (table->count == table->capacity) {
        if (grow(table) < 0)
            return -ENOMEM;
        slot = probe(table, key, hash);
    }

    size_t index = table->count;
    if (table->key_size) {
        memcpy(table->keys + index * table->key_size, key, table->key_size);
    } else {
        char *copy = strdup(key);
        if (!copy)
            return -ENOMEM;
        ((char **)table->keys)[index] = copy;
    }
    if (table->value_size)
        memset(table_value(table, index), 0, table->value_size);
    table->slots[slot] = slot_content(table, hash, table->count++);
    return (ssize_t)index;
}

/* Frees a slot, moving back the entries that had probed past it. */
static void vacate(Table *table, size_t hole) {
    size_t mask = table->slot_mask;
    for (size_t slot = (hole + 1) & mask; table->slots[slot]; slot = (slot + 1) & mask) {
        size_t home = hash_of(table, table_key(table, index_in_slot(table, slot))) & mask;
        if (((slot - home) & mask) >= ((slot - hole) & mask)) {
            table->slots[hole] = table->slots[slot];
            hole = slot;
        }
    }
    table->slots[hole] = 0;
}

void table_remove_at(Table *table, size_t index) {
    size_t last = table->count - 1, key_size = stored_key_size(table);
    vacate(table, slot_of(table, table_key(table, index)));
    if (table->key_size == 0)
        free(((char **)table->keys)[index]);
    if (index != last) {
        uint32_t *moved = &table->slots[slot_of(table, table_key(table, last))];
        *moved = slot_content(table, *moved, index);
        memcpy(table->keys + index * key_size, table->keys + last * key_size, key_size);
        if (table->value_size)
            memcpy(table_value(table, index), table_value(table, last), table->value_size);
    }
    table->count = last;
}

bool table_remove(Table *table, const void *key) {
    ssize_t index = table_find(table, key);
    if (index >= 0)
        table_remove_at(table, index);
    return index >= 0;
}

/* Open addressing with linear probing. At most half of the slots are in use. */

#include "mpi_table.h"

#include <stdlib.h>
#include <string.h>

static size_t home_of(const struct table *table, uint64_t key) {
  return tracera_mix(key) & (table->capacity - 1);
}

/* The slot that holds `key`, or else the free one that would. */
static struct slot *slot_of(const struct table *table, uint64_t key) {
  size_t index = home_of(table, key);
  while (table->slots[index].value && table->slots[index].key != key)
    index = (index + 1) & (table->capacity - 1);
  return &table->slots[index];
}

static void grow_table(struct table *table) {
  struct table old = *table;
  table->capacity = old.capacity ? 2 * old.capacity : 16;
  table->slots = tracera_allocate(table->capacity * sizeof *table->slots);
  memset(table->slots, 0, table->capacity * sizeof *table->slots);
  for (size_t i = 0; i < old.capacity; i++)
    if (old.slots[i].value)
      *slot_of(table, old.slots[i].key) = old.slots[i];
  free(old.slots);
}

void *tracera_find(const struct table *table, uint64_t key) {
  return table->count ? slot_of(table, key)->value : NULL;
}

void *tracera_put(struct table *table, uint64_t key, void *value) {
  if (2 * table->count >= table->capacity)
    grow_table(table);
  struct slot *slot = slot_of(table, key);
  void *old = slot->value;
  *slot = (struct slot){key, value};
  table->count += !old;
  return old;
}

void *tracera_take(struct table *table, uint64_t key) {
  struct slot *slot = table->count ? slot_of(table, key) : NULL;
  if (!slot || !slot->value)
    return NULL;
  void *value = slot->value;
  /* Each later entry of the run moves into the gap, unless that would put it before its home. */
  size_t mask = table->capacity - 1, gap = slot - table->slots;
  for (size_t i = (gap + 1) & mask; table->slots[i].value; i = (i + 1) & mask) {
    if (((i - home_of(table, table->slots[i].key)) & mask) >= ((i - gap) & mask)) {
      table->slots[gap] = table->slots[i];
      gap = i;
    }
  }
  table->slots[gap].value = NULL;
  table->count--;
  return value;
}

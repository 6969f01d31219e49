/* A hash table from 64-bit keys to pointers that are not null. A table of zeros is empty. */

#ifndef TRACERA_MPI_TABLE_H
#define TRACERA_MPI_TABLE_H

#include "mpi_job.h"

struct slot {
  uint64_t key;
  void *value;
};

struct table {
  /* The capacity is 0 or a power of two. A slot is free if its value is null. */
  struct slot *slots;
  size_t capacity, count;
};

/* The key for a handle of MPI, which is a number or a pointer. */
#define KEY(handle) ((uint64_t)(uintptr_t)(handle))

/* Each returns the value that `key` had, or null. */
INTERNAL void *tracera_find(const struct table *table, uint64_t key);
INTERNAL void *tracera_put(struct table *table, uint64_t key, void *value);
INTERNAL void *tracera_take(struct table *table, uint64_t key);

#endif

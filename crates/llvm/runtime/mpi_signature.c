/* The type signature of a datatype: the basic types in it, in order, without their offsets.
 *
 * Ranks may describe the same data by different datatypes, so only signatures can be compared. That
 * of a derived type is kept in an attribute of it. */

#include "mpi_signature.h"

#include <stdlib.h>

/* A type that is nested deeper than this is not compared. */
enum { MAX_NESTING = 32 };
static const uint64_t BASE = 0x9e3779b97f4a7c15;
static const struct signature EMPTY = {.shift = 1};

static int signature_key;

static int forget_signature(MPI_Datatype type, int key, void *signature, void *state) {
  (void)type, (void)key, (void)state;
  free(signature);
  return MPI_SUCCESS;
}

void tracera_start_signatures(void) {
  PMPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, forget_signature, &signature_key, NULL);
}

struct signature tracera_append(struct signature first, struct signature second) {
  if (!first.length || !second.length)
    return first.length ? first : second;
  return (struct signature){
      .hash = first.hash * second.shift + second.hash,
      .shift = first.shift * second.shift,
      .length = first.length + second.length,
      .bytes = first.bytes + second.bytes,
      .element = first.element == second.element ? first.element : MPI_DATATYPE_NULL,
      .blur = first.blur > second.blur ? first.blur : second.blur,
  };
}

struct signature tracera_repeat(struct signature signature, uint64_t count) {
  struct signature all = EMPTY;
  for (; count; count >>= 1) {
    if (count & 1)
      all = tracera_append(all, signature);
    if (count > 1)
      signature = tracera_append(signature, signature);
  }
  return all;
}

static uint64_t size_of(MPI_Datatype type) {
  MPI_Count size;
  PMPI_Type_size_x(type, &size);
  return size;
}

/* C's handles may be addresses, which differ between ranks. Fortran's do not. */
static struct signature element(MPI_Datatype type, enum blur blur) {
  uint64_t bytes = size_of(type), hash = tracera_mix((uint32_t)PMPI_Type_c2f(type) + BASE) | 1;
  return bytes ? (struct signature){hash, BASE, 1, bytes, type, blur} : EMPTY;
}

static struct signature of_named(MPI_Datatype type) {
  const MPI_Datatype pairs[][3] = {
      {MPI_2INT, MPI_INT, MPI_INT},
      {MPI_FLOAT_INT, MPI_FLOAT, MPI_INT},
      {MPI_DOUBLE_INT, MPI_DOUBLE, MPI_INT},
      {MPI_LONG_INT, MPI_LONG, MPI_INT},
      {MPI_SHORT_INT, MPI_SHORT, MPI_INT},
      {MPI_LONG_DOUBLE_INT, MPI_LONG_DOUBLE, MPI_INT},
      {MPI_2INTEGER, MPI_INTEGER, MPI_INTEGER},
      {MPI_2REAL, MPI_REAL, MPI_REAL},
      {MPI_2DOUBLE_PRECISION, MPI_DOUBLE_PRECISION, MPI_DOUBLE_PRECISION},
  };
  for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++)
    if (type == pairs[i][0])
      return tracera_append(element(pairs[i][1], SHARP), element(pairs[i][2], SHARP));
  return element(type, type == MPI_PACKED ? OPAQUE : type == MPI_BYTE ? SIZE_ONLY : SHARP);
}

/* How a type was made. MPI 4's older calls refuse a type that was made with large counts. */
struct recipe {
  int combiner;
  MPI_Count int_count, address_count, large_count, type_count;
  int *ints;
  MPI_Aint *addresses;
  MPI_Count *large;
  MPI_Datatype *types;
};

static bool read_envelope(MPI_Datatype type, struct recipe *r) {
#if HAS_LARGE_COUNTS
  return !PMPI_Type_get_envelope_c(type, &r->int_count, &r->address_count, &r->large_count,
                                   &r->type_count, &r->combiner);
#else
  int counts[3], result = PMPI_Type_get_envelope(type, counts, counts + 1, counts + 2, &r->combiner);
  r->int_count = counts[0], r->address_count = counts[1], r->type_count = counts[2];
  r->large_count = 0;
  return !result;
#endif
}

static void read_contents(MPI_Datatype type, struct recipe *r) {
  r->ints = tracera_allocate(r->int_count * sizeof *r->ints);
  r->addresses = tracera_allocate(r->address_count * sizeof *r->addresses);
  r->large = tracera_allocate(r->large_count * sizeof *r->large);
  r->types = tracera_allocate(r->type_count * sizeof *r->types);
#if HAS_LARGE_COUNTS
  PMPI_Type_get_contents_c(type, r->int_count, r->address_count, r->large_count, r->type_count,
                           r->ints, r->addresses, r->large, r->types);
#else
  PMPI_Type_get_contents(type, r->int_count, r->address_count, r->type_count, r->ints, r->addresses,
                         r->types);
#endif
}

/* The named types and Fortran's parameterised ones have no parts, and must not be freed. */
static bool is_derived(const struct recipe *recipe) { return recipe->type_count > 0; }

static struct signature of_type(MPI_Datatype type, struct recipe recipe, int depth);

static struct signature of_parts(MPI_Datatype type, struct recipe recipe, int depth) {
  struct signature all = EMPTY;
  read_contents(type, &recipe);
  for (MPI_Count i = 0; i < recipe.type_count; i++) {
    struct recipe inner;
    read_envelope(recipe.types[i], &inner);
    struct signature part = of_type(recipe.types[i], inner, depth + 1);
    /* Only a structure has several parts. Its counts are their number and then their lengths. */
    uint64_t copies = recipe.type_count == 1 ? (part.bytes ? size_of(type) / part.bytes : 0)
                      : recipe.large_count   ? (uint64_t)recipe.large[i + 1]
                                             : (uint64_t)recipe.ints[i + 1];
    all = tracera_append(all, tracera_repeat(part, copies));
    if (is_derived(&inner))
      PMPI_Type_free(&recipe.types[i]);
  }
  free(recipe.ints);
  free(recipe.addresses);
  free(recipe.large);
  free(recipe.types);
  return all;
}

static struct signature of_type(MPI_Datatype type, struct recipe recipe, int depth) {
  if (recipe.combiner == MPI_COMBINER_NAMED)
    return of_named(type);
  if (!is_derived(&recipe) || depth == MAX_NESTING) {
    struct signature unknown = element(type, OPAQUE);
    unknown.element = MPI_DATATYPE_NULL;
    return unknown;
  }
  struct signature *known;
  int is_known;
  PMPI_Type_get_attr(type, signature_key, &known, &is_known);
  if (!is_known) {
    known = tracera_allocate(sizeof *known);
    *known = of_parts(type, recipe, depth);
    PMPI_Type_set_attr(type, signature_key, known);
  }
  return *known;
}

bool tracera_signature(MPI_Datatype type, struct signature *signature) {
  struct recipe recipe;
  if (type == MPI_DATATYPE_NULL || !read_envelope(type, &recipe))
    return false;
  tracera_lock();
  *signature = of_type(type, recipe, 0);
  tracera_unlock();
  return true;
}

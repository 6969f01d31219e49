/* Collectives whose arguments differ between ranks. Given a number it makes that mistake, and given
 * none it makes only the calls that MPI allows. It needs 2 ranks. */

#include "../prelude.h"

/* Open MPI 5 has no large counts. */
#if MPI_VERSION < 4
#define MPI_Type_contiguous_c MPI_Type_contiguous
#define MPI_Bcast_c MPI_Bcast
#endif

static void add(void *in, void *out, int *count, MPI_Datatype *type) {}

static MPI_Datatype record(MPI_Datatype first, MPI_Datatype second) {
  MPI_Datatype type;
  MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 8}, (MPI_Datatype[]){first, second}, &type);
  MPI_Type_commit(&type);
  return type;
}

static int in[64], out[64], at[2] = {0, 16};

static void allowed(int rank, MPI_Comm inter) {
  MPI_Datatype vector, large, pair = record(MPI_DOUBLE, MPI_INT), none = MPI_DATATYPE_NULL;
  MPI_Type_vector(2, 2, 3, MPI_INT, &vector);
  MPI_Type_commit(&vector);
  MPI_Type_contiguous_c(2, vector, &large);
  MPI_Type_commit(&large);
  MPI_Bcast(in, rank ? 4 : 1, rank ? MPI_INT : vector, 0, WORLD);
  MPI_Bcast(in, rank ? 4 : 1, rank ? MPI_2INT : large, 0, WORLD);
  MPI_Bcast(in, 2, rank ? MPI_DOUBLE_INT : pair, 0, WORLD);
  MPI_Bcast(in, 0, rank ? MPI_INT : MPI_DOUBLE, 0, WORLD);
  MPI_Bcast(in, rank ? 4 : 1, rank ? MPI_PACKED : MPI_INT, 0, WORLD);
  MPI_Bcast(in, rank ? 4 : 1, rank ? MPI_BYTE : MPI_INT, 0, WORLD);
  rank ? MPI_Bcast_c(in, 1, MPI_INT, 0, WORLD) : MPI_Bcast(in, 1, MPI_INT, 0, WORLD);
  /* What MPI does not read on a rank may be anything there. */
  MPI_Gather(rank ? in : MPI_IN_PLACE, rank ? 2 : -1, rank ? MPI_INT : none, out, rank ? -1 : 2,
             rank ? none : MPI_INT, 0, WORLD);
  MPI_Scatterv(in, rank ? NULL : (int[]){1, 3}, at, MPI_INT, rank ? out : MPI_IN_PLACE, 3, MPI_INT, 0, WORLD);
  MPI_Allgatherv(MPI_IN_PLACE, 0, none, out, (int[]){1, 3}, at, MPI_INT, WORLD);
  MPI_Alltoallv(in, rank ? (int[]){3, 4} : (int[]){1, 2}, at, MPI_INT, out,
                rank ? (int[]){2, 4} : (int[]){1, 3}, at, MPI_INT, WORLD);
  MPI_Reduce_scatter(in, out, (int[]){1, 3}, MPI_INT, MPI_SUM, WORLD);
  MPI_Op ops[2];
  MPI_Op_create(add, 1, &ops[0]);
  MPI_Op_create(add, 1, &ops[1]);
  MPI_Allreduce(in, out, 1, MPI_INT, ops[rank], WORLD);
  MPI_Bcast(in, 1, MPI_INT, rank ? 0 : MPI_ROOT, inter);
  MPI_Allgather(in, 1 + rank, MPI_INT, out, 2 - rank, MPI_INT, inter);
  MPI_Type_free(&vector);
  MPI_Type_free(&large);
  MPI_Type_free(&pair);
}

int main(int argc, char **argv) {
  START;
  MPI_Comm inter;
  MPI_Intercomm_create(MPI_COMM_SELF, 0, WORLD, 1 - rank, 0, &inter);
  MPI_Request request = MPI_REQUEST_NULL;
  switch (argc > 1 ? atoi(argv[1]) : -1) {
  case 0: MPI_Bcast(in, 1, MPI_INT, rank, WORLD); break;
  case 1: MPI_Reduce(in, out, 1, MPI_INT, rank ? MPI_MAX : MPI_SUM, 0, WORLD); break;
  case 2: MPI_Allreduce(in, out, 1 + rank, MPI_INT, MPI_SUM, WORLD); break;
  case 3: MPI_Bcast(in, 1, rank ? MPI_FLOAT : MPI_INT, 0, WORLD); break;
  case 4: MPI_Gather(in, 1 + rank, MPI_INT, out, 1, MPI_INT, 0, WORLD); break;
  case 5: MPI_Scatterv(in, (int[]){1, 2}, at, MPI_INT, out, 1, MPI_INT, 0, WORLD); break;
  case 6: MPI_Alltoallv(in, (int[]){1, 2}, at, MPI_INT, out, (int[]){1, 2}, at, MPI_INT, WORLD); break;
  case 7: MPI_Bcast(in, 1, rank ? record(MPI_INT, MPI_FLOAT) : record(MPI_FLOAT, MPI_INT), 0, WORLD); break;
  case 8: MPI_Ireduce(in, out, 1, MPI_INT, MPI_SUM, rank, WORLD, &request); break;
  case 9: MPI_Bcast_init(in, 1 + rank, MPI_INT, 0, WORLD, MPI_INFO_NULL, &request); break;
  case 10: MPI_Bcast(in, 1 + rank, MPI_INT, rank ? 0 : MPI_ROOT, inter); break;
  default: allowed(rank, inter);
  }
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Comm_free(&inter);
  FINISH(0);
}

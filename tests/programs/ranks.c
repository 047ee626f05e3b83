// build: mpicc -O2 -g ranks.c -o ranks
// what: rank N works for (N + 1) tenths of a second
#include "common.h"
#include <mpi.h>

NAMED void rank_work(int rank) { SPIN(100 * (rank + 1)); }

int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  rank_work(rank);
  MPI_Finalize();
}

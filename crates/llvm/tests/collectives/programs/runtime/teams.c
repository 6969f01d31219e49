/* OpenMP constructs in which the threads do not all meet. */

#include <omp.h>
#include <stdio.h>

int main(void) {
  int teams = 0, sum = 0;
#pragma omp teams num_teams(2) thread_limit(2) reduction(+ : teams)
  {
    teams++;
#pragma omp parallel
    {
#pragma omp barrier
    }
  }
#pragma omp teams
  (void)omp_get_team_num();

  /* The second thread cannot finish the loop until the first has gone past it. */
  _Atomic int is_past = 0;
#pragma omp parallel num_threads(2)
  {
#pragma omp for schedule(static) reduction(+ : sum) nowait
    for (int i = 0; i < 2; i++) {
      while (omp_get_thread_num() == 1 && !is_past) {
      }
      sum++;
    }
    is_past = 1;
  }
  printf("%d %d\n", teams > 0, sum);
}

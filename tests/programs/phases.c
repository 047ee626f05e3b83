// build: cc -O2 -g phases.c -o phases
// usage: phases [STEP...]
// Takes its steps in order. A letter works for 0.2 s in phase_LETTER. "wait" prints its pid and
// reads a line; "raise" sends itself SIGUSR1; the others call the collector API.
#include "common.h"
#include "collectorAPI.h"

NAMED void phase_a(void) { SPIN(200); }
NAMED void phase_b(void) { SPIN(200.1); }
NAMED void phase_c(void) { SPIN(200.2); }

int main(int argc, char **argv) {
  char line[16];
  while (*++argv) {
    errno = EDOM;
    if (!strcmp(*argv, "a")) phase_a();
    if (!strcmp(*argv, "b")) phase_b();
    if (!strcmp(*argv, "c")) phase_c();
    if (!strcmp(*argv, "raise")) raise(SIGUSR1);
    if (!strcmp(*argv, "pause")) collector_pause();
    if (!strcmp(*argv, "resume")) collector_resume();
    if (!strcmp(*argv, "sample")) collector_sample("a label");
    if (!strcmp(*argv, "terminate")) collector_terminate_expt();
    CHECK(errno == EDOM);
    if (!strcmp(*argv, "wait")) CHECK(printf("%d\n", getpid()) > 0 && !fflush(stdout) && fgets(line, sizeof line, stdin));
  }
  puts("ok");
}

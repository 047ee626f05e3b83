// build: cc -D_GNU_SOURCE -O2 -g -fno-builtin phases.c -o phases
// Uses the collector API through weak names.
#include "check.h"

__attribute__((weak)) void collector_pause(void), collector_resume_(void), collector_terminate_expt(void);
__attribute__((weak)) void collector_sample(const char *), collector_sample_(const char *, size_t);

static void *block;

NAMED void before(void) { CHECK(block = malloc(10)); }
NAMED void paused(void) { free(block), CHECK(block = malloc(20)); }
NAMED void resumed(void) { free(block), CHECK(malloc(30)); }
NAMED void ended(void) { CHECK(malloc(40)); }

int main(void) {
    before();
    errno = EDOM;
    collector_sample("from C");
    collector_sample_("from Fortran   junk", 15);
    collector_pause();
    CHECK(errno == EDOM);
    paused();
    collector_resume_();
    resumed();
    collector_terminate_expt();
    ended();
    puts("ok");
}

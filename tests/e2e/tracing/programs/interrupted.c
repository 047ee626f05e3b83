// build: cc -D_GNU_SOURCE -O2 -g -pthread interrupted.c -o interrupted
// Signal handlers that write, and then ones that jump away, land inside the hooks.
#include <setjmp.h>
#include <sys/time.h>

#include "check.h"

static volatile sig_atomic_t handled, jumps;
static sigjmp_buf landing;
static int sink;

NAMED void write_in_handler(int unused) { handled += write(sink, "x", 1); }
NAMED void jump_away(int unused) { siglongjmp(landing, 1); }
NAMED int busy(void) { return write(sink, "ab", 2) == 2; }
NAMED void doomed(void) { for (;;) CHECK(write(sink, "abc", 3) == 3); }
NAMED void afterwards(void) { REPEAT(100) CHECK(write(sink, "abcd", 4) == 4); }

static void every(long microseconds) {
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL) == 0);
}

int main(void) {
    long calls = 0;
    sink = open("/dev/null", O_WRONLY);
    signal(SIGALRM, write_in_handler);
    every(100);
    while (handled < 2000)
        calls += busy();
    every(0);
    signal(SIGALRM, jump_away);
    if (sigsetjmp(landing, 1) == 0)
        every(100);
    if (++jumps < 2000)
        doomed();
    signal(SIGALRM, SIG_IGN);
    afterwards();
    printf("%d %ld\nok\n", handled, calls);
}

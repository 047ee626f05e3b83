// build: cc -D_GNU_SOURCE -O2 -g -fno-builtin -pthread confined.c -o confined
// Needs most of the 200 MB of address space that it is allowed, and has a busy child need it too.
// With an argument, it sets that limit itself.
#include <sys/resource.h>

#include "check.h"

NAMED void fill(void) {
    REPEAT(100000) free(malloc(10));
    REPEAT(17) CHECK(malloc(10 << 20));
}

int main(int count, char **words) {
    CHECK(count == 1 || setrlimit(RLIMIT_AS, &(struct rlimit){200000 << 10, 200000 << 10}) == 0);
    pid_t child = fork();
    fill();
    if (child == 0)
        return 0;
    reap(child);
    puts("ok");
}

// build: cc -D_GNU_SOURCE -O2 -g -pthread -fno-builtin heap_shape.c -o heap_shape
// A heap whose peak, temporaries and leaks are known.
#include "check.h"

static void *held[100];
static volatile size_t too_much = SIZE_MAX / 2;

NAMED void leak_early(void) { CHECK(malloc(111)); }
NAMED void leak_late(void) { CHECK(!reallocarray(malloc(222), too_much, 1)); }
NAMED void *leak_in_thread(void *unused) { return malloc(333) ? unused : NULL; }
NAMED void hold(void) { REPEAT(100) CHECK(held[n] = malloc(100000)); }
NAMED void small_hill(void) { REPEAT(10) CHECK(held[n] = malloc(100000)); }
NAMED void temporaries(void) { REPEAT(5000) free(malloc(40)); }
NAMED void child_leak(void) { CHECK(malloc(444)); }

NAMED void overlapping(void) {
    REPEAT(5000) {
        void *first = malloc(40), *second = malloc(50);
        free(first);
        CHECK(second = realloc(second, 60));
        free(malloc(1));
        free(second);
    }
}

int main(void) {
    leak_early();
    small_hill();
    REPEAT(10) free(held[n]);
    hold();
    CHECK(!realloc(held[0], too_much) && !reallocarray(held[1], too_much, 1));
    pid_t child = fork();
    if (child == 0) {
        REPEAT(50) free(held[n]);
        child_leak();
        _exit(0);
    }
    reap(child);
    usleep(100000);
    REPEAT(100) free(held[n]);
    temporaries();
    overlapping();
    pthread_join(start(leak_in_thread, NULL), NULL);
    usleep(300000);
    leak_late();
    puts("ok");
}

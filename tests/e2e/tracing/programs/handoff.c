// build: cc -D_GNU_SOURCE -O2 -g -pthread -fno-builtin handoff.c -o handoff
// Threads free and resize each other's blocks, whose addresses are reused at once. Each also has
// long stretches to itself. Nothing is leaked.
#include "check.h"

enum { THREADS = 4, ROUNDS = 150000 };
static void *slots[2];

NAMED void *trade(void *seed) {
    REPEAT(ROUNDS) {
        void *other = __atomic_exchange_n(&slots[n % 2], malloc(24), __ATOMIC_SEQ_CST);
        free(n % 8 ? other : realloc(other, 200));
        if ((n + (intptr_t)seed * 7919) % 30000 == 0)
            usleep(3000);
    }
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    REPEAT(THREADS) threads[n] = start(trade, (void *)n);
    REPEAT(THREADS) pthread_join(threads[n], NULL);
    REPEAT(2) free(slots[n]);
    puts("ok");
}

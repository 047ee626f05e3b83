// build: cc -D_GNU_SOURCE -O2 -g -pthread -fno-builtin $FLAGS routes.c -o routes
// Allocates at the end of random chains of calls through frames of every kind. A block's size
// spells its chain, one octal digit for each function.
#include <alloca.h>

#include "check.h"

typedef void step(uint64_t route, size_t size);
step way_1, way_2, way_3, way_4, way_5;
static uint64_t state = 1, interrupted_route;
static size_t interrupted_size;

static uint64_t draw(void) { return (state = state * 6364136223846793005UL + 1442695040888963407UL) >> 33; }

static inline __attribute__((always_inline)) void go_on(uint64_t route, size_t size) {
    static step *const ways[] = {way_1, way_2, way_3, way_4, way_5};
    if (route)
        ways[route % 8 - 1](route / 8, size * 8 + route % 8);
    else
        free(malloc(size));
    __asm__ volatile("");
}

NAMED void way_1(uint64_t route, size_t size) { go_on(route, size); }

// Stale return addresses survive in its unused space.
NAMED void way_2(uint64_t route, size_t size) {
    char space[96];
    __asm__ volatile("" ::"r"(space));
    go_on(route, size);
}

NAMED void way_3(uint64_t route, size_t size) {
    __asm__ volatile("" ::"r"(alloca(16 * (draw() % 12))));
    go_on(route, size);
}

// Its frame is described by DWARF expressions.
NAMED void way_4(uint64_t route, size_t size) {
    _Alignas(64) char aligned[8];
    __asm__ volatile("" ::"r"(aligned), "r"(alloca(16 * (draw() % 4))));
    go_on(route, size);
}

NAMED void on_signal(int unused) { go_on(interrupted_route, interrupted_size); }

NAMED void way_5(uint64_t route, size_t size) {
    interrupted_route = route, interrupted_size = size;
    CHECK(raise(SIGUSR1) == 0);
}

int main(void) {
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_NODEFER};
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
    REPEAT(100000) {
        uint64_t route = 0;
        for (int depth = draw() % 5; depth >= 0; depth--)
            route = route * 8 + 1 + draw() % (n % 50 ? 3 : 5);
        go_on(route, 0);
    }
    puts("ok");
}

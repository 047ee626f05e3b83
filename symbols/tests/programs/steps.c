/* outer -> middle -> leaf, all inlined; and functions that gcc clones. */
#include <stdio.h>
#include <stdlib.h>

#include "steps.h"

volatile long sink;

__attribute__((noinline)) void outer(long n) {
    for (long i = 0; i < n; i++)
        middle(i);
}

static __attribute__((noinline)) long scaled(long n, long factor) {
    for (long i = 0; i < n; i++)
        sink += i * factor;
    return sink;
}

__attribute__((noinline)) void checked(long n) {
    if (n > 1000) {
        abort();
    }
    sink = n;
}

/* Not Fortran, though it looks so. */
__attribute__((noinline)) void trailing_(long n) {
    sink = n ^ 5;
}

int main(int argc, char **argv) {
    outer(argc);
    other(argc);
    checked(argc);
    trailing_(argc);
    puts(argv[0]);
    return scaled(argc, 9) + scaled(argc + 1, 9) == 1;
}

// build: cc -O2 -g -fno-optimize-sibling-calls -fno-inline-functions-called-once parts.c -o parts
// gcc moves all that follows the first test of these functions to `guarded.part.0` and `nested.part.0`.
#include <stdio.h>
#include <stdlib.h>

void *volatile kept;

#define WORK(size) \
    for (int i = 0; i < wanted; i++) printf("%d %p\n", i, kept), kept = malloc(size); \
    printf("%d\n", wanted), puts("ok")

void guarded(int wanted) {
    if (__builtin_expect(wanted == 0, 1)) return;
    WORK(10);
}

void nested(int wanted) {
    if (__builtin_expect(wanted == 0, 1)) return;
    nested(wanted - 1);
    WORK(100);
}

int main(int count, char **arguments) {
    guarded(count);
    nested(count + 1);
    guarded(count - 1);
}

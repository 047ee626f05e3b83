// build: cc -D_GNU_SOURCE -O2 -g host.c -o host
// A C program that loads C++ code privately.
#include <dlfcn.h>

#include "check.h"

int main(void) {
    CHECK(!dlerror() && errno == 0);
    void *library = dlopen("./plugin.so", RTLD_NOW);
    CHECK(library && chdir("/") == 0);
    ((void (*)(void))dlsym(library, "work"))();
    puts("ok");
}

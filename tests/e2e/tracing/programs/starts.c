// build: cc -D_GNU_SOURCE -O2 -g -pthread -fno-builtin starts.c -o starts
// Runs itself in eleven ways, each time with an environment that lacks the tracing variables.
#include <spawn.h>
#include <sys/syscall.h>

#include "check.h"

#define CHILD(make, call) do { pid_t child = make; if (child == 0) { call; _exit(1); } reap(child); } while (0)

NAMED void in_child(void) { CHECK(malloc(1000)); }

int main(int count, char **words) {
    if (count > 1) {
        in_child();
        return count == 9 ? strcmp(words[8], "8") || strcmp(getenv("MARK"), "1") : !!getenv("HOME");
    }
    char *path = "./starts", *list[] = {path, "child", NULL}, *marked[] = {"MARK=1", "LD_PRELOAD=libm.so.6", NULL};
    pid_t spawned;
    CHECK(clearenv() == 0);
    CHILD(fork(), execv(path, list));
    CHILD(vfork(), execvp(path, list));
    CHILD(vfork(), execl(path, path, "child", NULL));
    CHILD(fork(), execlp(path, path, "child", NULL));
    CHILD(vfork(), execle(path, path, "1", "2", "3", "4", "5", "6", "7", "8", NULL, marked));
    CHILD(fork(), (execve("./absent", list, NULL), fexecve(open(path, O_RDONLY), list, marked)));
    CHILD(_Fork(), (in_child(), _exit(0)));
    CHILD(syscall(SYS_fork), (in_child(), _exit(0)));
    CHECK(posix_spawnp(&spawned, path, NULL, NULL, list, NULL) == 0);
    reap(spawned);
    CHECK(system("./starts child") == 0);
    CHECK(clearenv() == 0 && pclose(popen("./starts child", "r")) == 0);
    puts("ok");
}

// build: home=$(dirname $(dirname $(realpath $(which javac)))); cc -O2 -g -shared -fPIC -I$home/include -I$home/include/linux shapes.c -o libshapes.so
// A native method that computes for 0.3 s, and then calls back into Java.
#include <jni.h>
#include <time.h>

__attribute__((noinline)) void crunch(void) {
  struct timespec start, now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
  do {
    for (volatile int i = 0; i < 1000000; i++) {}
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  } while ((now.tv_sec - start.tv_sec) * 1e9 + now.tv_nsec - start.tv_nsec < 3e8);
}

JNIEXPORT void JNICALL Java_Shapes_outwards(JNIEnv *env, jclass class) {
  crunch();
  (*env)->CallStaticVoidMethod(env, class, (*env)->GetStaticMethodID(env, class, "inwards", "()V"));
  (*env)->ExceptionCheck(env);
}

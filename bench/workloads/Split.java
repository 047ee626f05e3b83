// build: javac -d . Split.java
// Splits a thread's time between a recursive method and a hash-map loop, in ROUNDS of some 30 ms, and
// prints the CPU time of each by the thread's own clock.
package shop;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.HashMap;
import java.util.function.IntUnaryOperator;

public class Split {
  static final ThreadMXBean CLOCK = ManagementFactory.getThreadMXBean();
  static long sink;

  static int fib(int n) {
    return n < 2 ? n : fib(n - 1) + fib(n - 2);
  }

  static int tally(String[] words, long rounds) {
    HashMap<Integer, String> seen = new HashMap<>();
    for (int i = 0; i < rounds; i++) {
      seen.put(i * 31 % 50_000, words[i % words.length]);
    }
    return seen.size();
  }

  static long spend(IntUnaryOperator work, int rounds) {
    long start = CLOCK.getCurrentThreadCpuTime();
    for (int i = 0; i < rounds; i++) {
      sink += work.applyAsInt(32);
    }
    return CLOCK.getCurrentThreadCpuTime() - start;
  }

  static void work(int rounds) {
    String[] words = {"a", "b", "c"};
    long recursive = 0, hashing = 0;
    for (int turn = 0; turn < 2; turn++) {
      recursive += spend(n -> fib(n), rounds);
      hashing += spend(n -> tally(words, 20_000 * n), rounds / 2);
    }
    System.out.println(recursive + " " + hashing);
  }

  public static void main(String[] arguments) throws InterruptedException {
    Thread worker = new Thread(() -> work(Integer.parseInt(arguments[0])), "the one that does all the w\u00f6rk");
    worker.start();
    worker.join();
  }
}

// build: javac -d . Churn.java
// For MILLISECONDS, keeps starting threads, loading and dropping classes, throwing, waiting for
// locks and collecting garbage.
import java.io.InputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.ReentrantLock;

public class Churn {
  static final ReentrantLock LOCK = new ReentrantLock();
  static volatile Object sink;

  public static class Job implements Runnable {
    static int descend(int depth, int[] none) {
      return depth == 0 ? none[0] : descend(depth - 1, none) + new int[depth].length;
    }

    public void run() {
      for (int i = 0; i < 600; i++) {
        try {
          descend(i % 90, i % 50 == 49 ? null : new int[1]);
        } catch (NullPointerException expected) {
          expected.getStackTrace();
        }
      }
    }
  }

  static class Loader extends ClassLoader {
    Runnable job(byte[] bytes) throws ReflectiveOperationException {
      return (Runnable) defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance();
    }
  }

  static void contend(Runnable job) {
    synchronized (Churn.class) {
      job.run();
    }
    LOCK.lock();
    try {
      sink = new byte[1 << 20];
      job.run();
    } finally {
      LOCK.unlock();
    }
  }

  public static void main(String[] arguments) throws Exception {
    byte[] bytes;
    try (InputStream file = Churn.class.getResourceAsStream("Churn$Job.class")) {
      bytes = file.readAllBytes();
    }
    long end = System.nanoTime() + Long.parseLong(arguments[0]) * 1_000_000;
    for (int round = 0; round < 4 || System.nanoTime() < end; round++) {
      List<Thread> threads = new ArrayList<>();
      for (int i = 0; i < 4; i++) {
        Runnable job = new Loader().job(bytes);
        threads.add(new Thread(() -> contend(job)));
      }
      threads.forEach(Thread::start);
      for (Thread thread : threads) {
        thread.join();
      }
      if (round % 3 == 2) {
        System.gc();
      }
    }
    System.out.println("done");
  }
}

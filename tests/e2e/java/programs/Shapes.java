// build: javac -d . Shapes.java
// Each argument names something to spend time on. It then prints what the JVM itself has measured.
import java.io.InputStream;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;

public class Shapes {
  static volatile Object sink;
  static long number = 1;

  // Reads the clock seldom, since a busy machine preempts a thread there, and probes then find it there.
  public static void spend(long milliseconds, Runnable work) {
    var clock = ManagementFactory.getThreadMXBean();
    long start = clock.getCurrentThreadCpuTime(), wanted = milliseconds * 1_000_000, runs = 0;
    for (long used = 0; used < wanted; used = clock.getCurrentThreadCpuTime() - start) {
      for (long more = runs * (wanted - used) / (2 * used + 1); more >= 0; more--, runs++) work.run();
    }
  }

  // Once inlined, neither has a safepoint.
  static long dear(long x) {
    return Long.MAX_VALUE / (x | 1) + Long.MIN_VALUE / (x | 3); // the hot line
  }

  static long cheap(long x) {
    return x + 12345;
  }

  public static void mix() {
    long x = number;
    for (int i = 0; i < 100_000; i++) x = cheap(dear(x)) & 0xffff;
    number = x;
  }

  static int descend(int depth) {
    if (depth == 0) spend(1500, Shapes::mix);
    return depth == 0 ? 0 : descend(depth - 1) + 1;
  }

  static native void outwards();

  static void inwards() {
    spend(300, Shapes::mix);
  }

  public static class Job0 implements Runnable {
    public void run() {
      spend(100, Shapes::mix);
    }
  }

  // Loads the class above under six names, each of which can take the place of the last.
  static void reload() throws Exception {
    InputStream file = Shapes.class.getResourceAsStream("Shapes$Job0.class");
    String original = new String(file.readAllBytes(), StandardCharsets.ISO_8859_1);
    for (int i = 1; i <= 6; i++) {
      byte[] bytes = original.replace("Job0", "Job" + i).getBytes(StandardCharsets.ISO_8859_1);
      ((Runnable) new Loader().define(bytes).getConstructor().newInstance()).run();
      Thread.sleep(50);
      System.gc();
    }
    System.out.println(ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount());
  }

  static class Loader extends ClassLoader {
    Class<?> define(byte[] bytes) {
      return defineClass(null, bytes, 0, bytes.length);
    }
  }

  static class Ledger {}

  static void enter(Ledger ledger) {
    synchronized (ledger) {
      sink = ledger;
    }
  }

  static void acquire(Lock lock) {
    lock.lock();
    lock.unlock();
  }

  // Gives a thread that has been waiting in `work` for so long.
  static Thread waiting(Runnable work, long milliseconds) throws InterruptedException {
    Thread thread = new Thread(() -> {
      long start = System.nanoTime();
      work.run();
      System.out.println(System.nanoTime() - start);
    });
    thread.start();
    while (thread.getState() == Thread.State.RUNNABLE) Thread.sleep(1);
    Thread.sleep(milliseconds);
    return thread;
  }

  static void contend() throws InterruptedException {
    Ledger ledger = new Ledger();
    Lock lock = new ReentrantLock();
    Thread thread;
    synchronized (ledger) {
      thread = waiting(() -> enter(ledger), 300);
    }
    thread.join();
    lock.lock();
    thread = waiting(() -> acquire(lock), 500);
    lock.unlock();
    thread.join();
  }

  static class Parcel {
    long a, b, c, d, e, f;
  }

  static void parcels() {
    for (int i = 0; i < 3_000_000; i++) sink = new Parcel();
  }

  static void arrays() {
    for (int i = 0; i < 100_000; i++) sink = new long[500];
  }

  public static void main(String[] arguments) throws Exception {
    for (String what : arguments) {
      switch (what) {
        case "mix" -> spend(800, Shapes::mix);
        case "deep" -> descend(3000);
        case "reload" -> reload();
        case "contend" -> contend();
        case "allocate" -> {
          parcels();
          arrays();
        }
        case "collect" -> System.gc();
        case "native" -> {
          System.load(new java.io.File("libshapes.so").getAbsolutePath());
          outwards();
        }
        case "serve" -> {
          System.out.println("ready");
          while (!new java.io.File("stop").exists()) spend(20, Shapes::mix);
          var options = ManagementFactory.getPlatformMXBean(com.sun.management.HotSpotDiagnosticMXBean.class);
          System.out.println(options.getVMOption("DebugNonSafepoints").getValue());
        }
        default -> {
          System.out.println(ManagementFactory.getRuntimeMXBean().getInputArguments());
          System.out.println(System.getProperty(what));
        }
      }
    }
  }
}

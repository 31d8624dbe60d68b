import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.LockSupport;

/**
 * As convoy.c, with a monitor, and a third argument for the number of contenders. It ends only with
 * its stdin, since frames are named from the living process.
 */
public class Convoy {
    static final Object ledger = new Object();
    static long holdNanoseconds, deadline, waited;

    static void takeTurn() {
        long start = System.nanoTime();
        synchronized (ledger) {
            waited += System.nanoTime() - start;
            holdLedger();
        }
    }

    static void holdLedger() {
        LockSupport.parkNanos(holdNanoseconds);
    }

    static void contend() {
        while (System.nanoTime() < deadline) {
            takeTurn();
            LockSupport.parkNanos(500_000);
        }
    }

    public static void main(String[] arguments) throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(20);
        for (int i = 0; i < 20; i++) {
            pool.submit(() -> {});
        }
        System.in.read();
        holdNanoseconds = Long.parseLong(arguments[1]) * 1000;
        deadline = System.nanoTime() + Long.parseLong(arguments[0]) * 1_000_000;
        Thread[] threads = new Thread[arguments.length > 2 ? Integer.parseInt(arguments[2]) : 6];
        for (int i = 0; i < threads.length; i++) {
            threads[i] = new Thread(Convoy::contend, "contender-" + i);
            threads[i].start();
        }
        for (Thread thread : threads) {
            thread.join();
        }
        System.out.println("waited " + waited);
        while (System.in.read() >= 0) {}
        pool.shutdown();
    }
}

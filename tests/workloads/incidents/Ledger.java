package shop;

import java.util.Map;
import java.util.Queue;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentLinkedQueue;

/** An order book for Tomcat. An audit holds its lock for as long as a slow remote call takes. */
public final class Ledger {
    private static final Object LOCK = new Object();
    private static final Queue<byte[]> REPORTS = new ConcurrentLinkedQueue<>();
    private static long balance;

    private Ledger() {}

    public static String handle(String action) throws InterruptedException {
        if (action.equals("audit")) {
            audit();
        }
        if (action.equals("report")) {
            remember();
        }
        return Long.toString(post(summarize()));
    }

    private static int summarize() {
        Map<String, Integer> totals = new TreeMap<>();
        for (int n = 0; n < 2000; n++) {
            totals.merge("customer-" + n * 7919 % 400, n, Integer::sum);
        }
        return totals.size();
    }

    private static long post(int amount) {
        synchronized (LOCK) {
            return balance += amount;
        }
    }

    private static void remember() {
        for (int page = 0; page < 100; page++) {
            REPORTS.add(new byte[1024]);
        }
    }

    private static void audit() throws InterruptedException {
        synchronized (LOCK) {
            Thread.sleep(900);
        }
    }
}

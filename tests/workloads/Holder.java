import java.lang.ref.SoftReference;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Scanner;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;

/** Holds objects in several ways. Each line of stdin is a word and a number, and gets an answer. */
public class Holder {
    static class Link {
        Link next;
        long value;
    }

    static class Order {
        final byte[] payload = "a secret of the program's".getBytes();
    }

    static class Ping {
        Pong pong;
    }

    static class Pong {
        Ping ping;
    }

    static final Map<String, Long> PAIRS = new ConcurrentHashMap<>();
    static final List<Order> ORDERS = new ArrayList<>();
    static final Map<Integer, Order> SORTED = new TreeMap<>();
    static final Map<Long, long[]> MANY = new HashMap<>();
    static final WeakReference<Order> NEARER = new WeakReference<>(new Order());
    static final Order[][] FURTHER = {{NEARER.get()}};
    static final SoftReference<long[]> SOFT = new SoftReference<>(new long[1000]);
    static final List<Object> PARKED = new ArrayList<>();
    static Link chain;
    static Ping rally;

    static void parkAtDepth(int depth) {
        while (depth == 0) {
            java.util.concurrent.locks.LockSupport.park();
        }
        parkAtDepth(depth - 1);
    }

    static void add(String what, int number) throws Exception {
        if (what.equals("pair")) {
            PAIRS.put("key " + PAIRS.size(), 1000L + PAIRS.size());
        } else if (what.equals("order")) {
            ORDERS.add(new Order());
        } else if (what.equals("sorted")) {
            SORTED.put(number, new Order());
        } else if (what.equals("many")) {
            MANY.put(number * 0x9e3779b97f4a7c15L, new long[1]);
        } else if (what.equals("parked")) {
            Runnable task = () -> parkAtDepth(number % 100);
            PARKED.add(Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task));
        } else if (what.equals("link")) {
            Link link = new Link();
            link.next = chain;
            chain = link;
        } else {
            Ping ping = new Ping();
            ping.pong = new Pong();
            ping.pong.ping = rally;
            rally = ping;
        }
    }

    /** What JOL says that a second pair adds. By reflection, so that this compiles without it. */
    static Object askJol() throws Exception {
        Class<?> type = Class.forName("org.openjdk.jol.info.GraphLayout");
        Object[] layouts = new Object[2];
        for (int i = 0; i < layouts.length; i++) {
            add("pair", 0);
            layouts[i] = type.getMethod("parseInstance", Object[].class).invoke(null, (Object) new Object[] {PAIRS});
        }
        return type.getMethod("toPrintable").invoke(type.getMethod("subtract", type).invoke(layouts[1], layouts[0]));
    }

    public static void main(String[] arguments) throws Exception {
        if (arguments.length > 0) {
            System.out.println(askJol());
        }
        Scanner input = new Scanner(System.in);
        while (input.hasNext()) {
            String what = input.next();
            for (int left = input.nextInt(); left > 0; left--) {
                add(what, left);
            }
            System.out.println("done");
        }
    }
}

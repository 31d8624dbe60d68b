import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/** What the Java workloads share. They run for CPU time, so a busy machine gives as many samples. */
final class Work {
    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    static volatile long sink;

    private final long end;

    Work(String milliseconds) {
        end = THREADS.getCurrentThreadCpuTime() + Long.parseLong(milliseconds) * 1_000_000;
    }

    boolean remains() {
        return THREADS.getCurrentThreadCpuTime() < end;
    }

    /**
     * Takes 4096 / odds steps on average. No compiler can count the loop, so each keeps its poll.
     * A step waits for five multiplications, longer than a CPU takes to decode it, so every copy
     * is as fast however aligned. It is small enough for C1 to inline two calls deep.
     */
    static long spin(long state, int odds) {
        do {
            state += state * state * state * state * state * state | 1;
        } while (state >>> 52 >= odds);
        return state;
    }
}

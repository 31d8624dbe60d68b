import java.util.Scanner;
import java.util.function.IntUnaryOperator;

/** As calls.c. The JIT inlines counted(), which has an overload for each caller. */
public class Calls {
    static long sink;

    static void counted(int value) {
        sink += value;
    }

    static void counted(long value) {
        while (value > 1 << 20) { // a jump to the first instruction
            value >>= 1;
        }
        sink -= value;
    }

    static void often(int value) {
        counted(value);
    }

    static void seldom(int value) {
        counted((long) value << 4);
    }

    static native void elsewhere();

    /** Has each kind of table that names places in its code, and a bridge. */
    static class Awkward implements Comparable<Awkward> {
        final String text;

        Awkward(int value) {
            this(new String(value > 3 ? "large" : "small"));
        }

        Awkward(String text) {
            this.text = text;
        }

        @Override
        public synchronized int compareTo(Awkward other) {
            IntUnaryOperator half = value -> value / 2;
            try {
                switch (other.text.length()) {
                    case 4:
                        return 4;
                    case 5:
                        return half.applyAsInt(other.text.charAt(9));
                    default:
                        return 0;
                }
            } catch (IndexOutOfBoundsException caught) {
                return new Throwable().getStackTrace()[0].getLineNumber();
            }
        }
    }

    public static void main(String[] arguments) {
        Scanner input = new Scanner(System.in);
        while (input.hasNextInt()) {
            int calls = input.nextInt();
            if (calls == 0) {
                Comparable<Awkward> awkward = new Awkward(1);
                System.out.println("line " + awkward.compareTo(new Awkward(5)));
                continue;
            }
            long start = System.nanoTime();
            for (int i = calls; i > 0; i--) {
                if (i % 4 == 0) {
                    seldom(i);
                } else {
                    often(i);
                }
            }
            System.out.println(System.nanoTime() - start);
        }
    }
}

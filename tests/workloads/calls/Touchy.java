import java.io.InputStream;
import java.util.Scanner;

/** Does what an agent could break, for each word on stdin, and answers with a line. */
public class Touchy {
    public static class Plugin implements Runnable {
        @Override
        public void run() {}
    }

    /** Passes on only the names in java.lang. */
    static class Sandbox extends ClassLoader {
        @Override
        protected Class<?> loadClass(String name, boolean resolves) throws ClassNotFoundException {
            if (name.startsWith("java.lang.")) {
                return super.loadClass(name, resolves);
            }
            try (InputStream file = Touchy.class.getResourceAsStream(name + ".class")) {
                byte[] bytes = new byte[4096];
                return defineClass(name, bytes, 0, file.read(bytes));
            } catch (Exception absent) {
                throw new ClassNotFoundException(name);
            }
        }
    }

    public static String answer(String word) throws Exception {
        if (word.equals("sandbox")) {
            ((Runnable) new Sandbox().loadClass("Touchy$Plugin").getConstructor().newInstance()).run();
        }
        for (int i = 0; word.equals("virtual") && i < 200; i++) {
            Runnable task = Thread::yield;
            ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task)).join();
        }
        return Touchy.class.getMethod("answer", String.class).getParameters()[0].getName();
    }

    public static void main(String[] arguments) throws Exception {
        for (Scanner input = new Scanner(System.in); input.hasNext(); ) {
            System.out.println(answer(input.next()));
        }
    }
}

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Optional;
import java.util.zip.Deflater;

/** Spends CPU time in `burn`, called in each way that a stack can come about. */
public class Scenarios {
    static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    static double seconds;
    static int sum;

    static double cpuTime() { return THREADS.getCurrentThreadCpuTime() / 1e9; }

    static int mix(int x) { return x * 31 % 1009; }

    public static void burn(double part) {
        for (double end = cpuTime() + part * seconds; cpuTime() < end;)
            for (int i = 0; i < 5000; i++) sum = mix(sum + i);
    }

    static class Orders {
        void parse() {
            burn(1); // in Orders.parse
        }
    }

    static void inLambda() { Optional.of(1).ifPresent(one -> burn(one)); }

    public static void reflected() { burn(1); }

    static void callsNative() {
        byte[] bytes = new byte[1 << 18];
        for (double end = cpuTime() + seconds; cpuTime() < end;) {
            Deflater deflater = new Deflater();
            deflater.setInput(bytes);
            deflater.deflate(new byte[1024]);
            deflater.end();
        }
    }

    static class Late {
        static { burn(1); }
    }

    public static class Made {
        public static void made_000() { burn(0.1); }
    }

    /** Defines Made again, with another number in its method's name. */
    static class Loader extends ClassLoader {
        Method make(int number) throws Exception {
            String text = new String(Files.readAllBytes(Paths.get("Scenarios$Made.class")), StandardCharsets.ISO_8859_1);
            byte[] bytes = text.replace("made_000", "made_" + number).getBytes(StandardCharsets.ISO_8859_1);
            return defineClass(null, bytes, 0, bytes.length).getMethod("made_" + number);
        }
    }

    static void calls_0(Method method) throws Exception { method.invoke(null); }

    static void calls_1(Method method) throws Exception { method.invoke(null); }

    /** Classes are unloaded after every third, so that their addresses are used again. */
    static void unloads() throws Exception {
        for (int number = 100; number < 130; number++) {
            if (number % 2 == 0) calls_0(new Loader().make(number));
            else calls_1(new Loader().make(number));
            if (number % 3 == 0) System.gc();
        }
    }

    static int tooDeep(int depth) {
        if (depth == 0) burn(1);
        return depth == 0 ? 0 : tooDeep(depth - 1) + 1;
    }

    static void inThread() { burn(1); }

    public static void main(String[] arguments) throws Exception {
        seconds = Double.parseDouble(arguments[0]);
        new Orders().parse();
        inLambda();
        Scenarios.class.getMethod("reflected").invoke(null);
        callsNative();
        new Late();
        unloads();
        tooDeep(3000);
        new Thread(Scenarios::inThread).start();
    }
}

import java.net.*;

/** As phases.py. */
public class Phases {
    static double round;
    static volatile int result;

    static void compute() {
        int x = 1;
        for (long end = System.nanoTime() + (long) (0.3e9 * round); System.nanoTime() < end; )
            for (int i = 0; i < 20000; i++) x = (x * 31 + i) % 65521;
        result = x;
    }

    static void take_nap() throws Exception {
        Thread.sleep((long) (500 * round));
    }

    static void await_reply(Socket connection) throws Exception {
        try {
            connection.getInputStream().read();
        } catch (SocketTimeoutException expected) {
        }
    }

    static void run_rounds(int rounds, Socket connection) throws Exception {
        for (int i = 0; i < rounds; i++) {
            compute();
            take_nap();
            await_reply(connection);
        }
    }

    public static void main(String[] words) throws Exception {
        round = Double.parseDouble(words[1]);
        try (ServerSocket silent = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
                Socket connection = new Socket(silent.getInetAddress(), silent.getLocalPort())) {
            connection.setSoTimeout((int) (200 * round));
            System.out.println("ready");
            run_rounds(Integer.parseInt(words[0]), connection);
        }
    }
}

import com.sun.net.httpserver.HttpServer;
import java.net.*;
import java.util.concurrent.Executors;

/** As server.py. */
public class Server {
    static int mix_price(int x) { return (x * 31 + 7) % 65521; }
    static int mix_stock(int x) { return (x * 17 + 3) % 65521; }

    static int sum_prices(int x) {
        for (int i = 0; i < 20; i++) x = mix_price(x);
        return x;
    }

    static int sum_stock(int x) {
        for (int i = 0; i < 20; i++) x = mix_stock(x);
        return x;
    }

    static int render_page() {
        int x = 1;
        for (int i = 0; i < 4000; i++) x = sum_stock(sum_prices(x));
        return x;
    }

    public static void main(String[] words) throws Exception {
        System.setProperty("sun.net.httpserver.nodelay", "true");
        HttpServer server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        server.createContext("/", exchange -> {
            byte[] page = String.valueOf(render_page()).getBytes();
            exchange.sendResponseHeaders(200, page.length);
            exchange.getResponseBody().write(page);
            exchange.close();
        });
        server.setExecutor(Executors.newFixedThreadPool(2));
        server.start();
        System.out.println(server.getAddress().getPort());
    }
}

using System;
using System.Diagnostics;
using System.Runtime.InteropServices;

static class Batch {
    static readonly Stopwatch clock = Stopwatch.StartNew();
    static double now() { return clock.Elapsed.TotalSeconds; }

    [DllImport("libc", EntryPoint = "clock")] static extern long cpu_us();
    static long cpu_ms() { return cpu_us() / 1000; }

    static int mix_bits(int x) {
        return (x * 31 + 7) % 65521 * 17 % 32749;
    }

    static int fold_bytes(int n) {
        int x = 1;
        for (int i = 0; i < n; i++) { // hot
            x = mix_bits(x + i); // hot
        } // hot
        return x;
    }

    static int parse_record(int n) { return fold_bytes(n) + 1; }

    static long load_orders(double until) {
        long total = 0;
        while (now() < until) total += parse_record(10000);
        return total;
    }

    static long bill_clients(double until) {
        long total = 0;
        while (now() < until) total += fold_bytes(10000);
        return total;
    }

    static long walk_tree(int depth, double until) {
        if (depth > 0) return walk_tree(depth - 1, until) + 1;
        long total = 0;
        while (now() < until) total += fold_bytes(10000);
        return total;
    }

    static int compare_items(int a, int b) { return fold_bytes(1000 + a) - fold_bytes(1000 + b); }

    static long rank_items(double until) {
        long total = 0;
        while (now() < until) {
            int[] items = {0, 1, 2, 3, 4, 5, 6, 7};
            Array.Sort(items, compare_items);
            total += items[0];
        }
        return total;
    }

    static long run_batch() {
        return load_orders(now() + 0.01) + bill_clients(now() + 0.02) + walk_tree(20, now() + 0.03) + rank_items(now() + 0.04);
    }

    static void Main() {
        long result = 0;
        for (long end = cpu_ms() + int.Parse(Environment.GetEnvironmentVariable("BATCH_MS")); cpu_ms() < end;) result += run_batch();
        Console.WriteLine(result != 0 ? "done" : "failed");
    }
}

import 'dart:ffi';
import 'dart:io';

final clock = Stopwatch()..start();
int now() => clock.elapsedMicroseconds;
final cpu_us = DynamicLibrary.process().lookupFunction<Int64 Function(), int Function()>('clock');

int mix_bits(int x) {
  return (x * 31 + 7) % 65521 * 17 % 32749;
}

int fold_bytes(int n) {
  var x = 1;
  for (var i = 0; i < n; i++) { // hot
    x = mix_bits(x + i); // hot
  } // hot
  return x;
}

int parse_record(int n) => fold_bytes(n) + 1;

int load_orders(int until) {
  var total = 0;
  while (now() < until) total += parse_record(10000);
  return total;
}

int bill_clients(int until) {
  var total = 0;
  while (now() < until) total += fold_bytes(10000);
  return total;
}

int walk_tree(int depth, int until) {
  if (depth > 0) return walk_tree(depth - 1, until) + 1;
  var total = 0;
  while (now() < until) total += fold_bytes(10000);
  return total;
}

int compare_items(int a, int b) => fold_bytes(1000 + a) - fold_bytes(1000 + b);

int rank_items(int until) {
  var total = 0;
  while (now() < until) total += ([0, 1, 2, 3, 4, 5, 6, 7]..sort(compare_items))[0];
  return total;
}

int run_batch() =>
    load_orders(now() + 10000) + bill_clients(now() + 20000) + walk_tree(20, now() + 30000) + rank_items(now() + 40000);

void main() {
  var result = 0;
  for (final end = cpu_us() + 1000 * int.parse(Platform.environment['BATCH_MS']!); cpu_us() < end;) result += run_batch();
  print(result != 0 ? "done" : "failed");
}

<?php
function now() { return hrtime(true) / 1e9; }
function cpu_ms() { $usage = getrusage(); return $usage['ru_utime.tv_sec'] * 1e3 + $usage['ru_utime.tv_usec'] / 1e3; }

function mix_bits($x) {
    return ($x * 31 + 7) % 65521 * 17 % 32749;
}

function fold_bytes($n) {
    $x = 1;
    for ($i = 0; $i < $n; $i++) { // hot
        $x = mix_bits($x + $i); // hot
    } // hot
    return $x;
}

function parse_record($n) { return fold_bytes($n) + 1; }

function load_orders($until) {
    for ($total = 0; now() < $until;) $total += parse_record(10000);
    return $total;
}

function bill_clients($until) {
    for ($total = 0; now() < $until;) $total += fold_bytes(10000);
    return $total;
}

function walk_tree($depth, $until) {
    if ($depth) return walk_tree($depth - 1, $until) + 1;
    for ($total = 0; now() < $until;) $total += fold_bytes(10000);
    return $total;
}

function compare_items($a, $b) { return fold_bytes(400 + $a) - fold_bytes(400 + $b); }

function rank_items($until) {
    for ($total = 0; now() < $until; $total += $items[0]) {
        $items = range(0, 7);
        usort($items, 'compare_items');
    }
    return $total;
}

function run_batch() {
    return load_orders(now() + 0.01) + bill_clients(now() + 0.02) + walk_tree(20, now() + 0.03) + rank_items(now() + 0.04);
}

for ($end = cpu_ms() + getenv('BATCH_MS'), $result = 0; cpu_ms() < $end;) $result += run_batch();
echo $result ? "done\n" : "failed\n";
